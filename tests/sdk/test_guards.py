"""What our client refuses and the SDK's would sign."""

import time
import traceback

import pytest
import vorq

from common import CHAT, PREPAID_BODY, PROVIDER, WALLET, chain_body
from sdk.coordinator import BASE_URL
from sdk.helpers import KeyService, line, lines
from vorq_fast import sdk

pytestmark = pytest.mark.anyio

CAP = 206  # Of CHAT, in atomic units: $0.0002.
THOUSAND_DOLLARS = 10**9


@pytest.fixture
def signer():
    return KeyService()


@pytest.mark.parametrize("gas_fee", [THOUSAND_DOLLARS, 10**60])
async def test_an_inflated_quote(ours, node, signer, gas_fee):
    node.gas_fee = gas_fee
    for client in (ours(), ours(signer=signer, cipher=PROVIDER)):
        with pytest.raises(vorq.ValidationError, match="max_gas_fee"):
            await client.submit("chat", CHAT)
        with pytest.raises(vorq.ValidationError, match="max_gas_fee"):
            await client.batches.submit(lines(3))
    assert not (signer.payments or node.payments or node.files)
    await vorq.Client(**node.options).submit("chat", CHAT)
    assert len(node.payments) == 1


async def test_an_inflated_requote(ours, node, signer):
    node.later_gas_fees = [THOUSAND_DOLLARS]
    with pytest.raises(vorq.ValidationError, match=r"quotes \$1000\."):
        await ours(signer=signer, cipher=PROVIDER).submit("chat", CHAT)
    assert (signer.payments, node.jobs) == (1, {})


def test_an_inflated_quote_under_openai(node):
    node.gas_fee = THOUSAND_DOLLARS
    http = sdk.sealing_http_client(base_url=BASE_URL, inner_transport=node.transport)
    assert http.post("/v1/responses", json={"model": "chat", "input": "hi"}).status_code == 400
    assert not node.payments


@pytest.mark.parametrize(("options", "most"), [({}, 100_000), ({"max_gas_fee": "2.5"}, 2_500_000)])
async def test_the_limit_is_exact(ours, node, options, most):
    node.fee_bps, node.gas_fee = 1000, most
    await ours(**options).submit("chat", CHAT)
    await ours(**options).batches.submit([line(), line()])
    assert [node.amount(job["terms"]) for job in node.jobs.values()] == [CAP + CAP // 10 + most] * 3
    node.gas_fee += 1
    with pytest.raises(vorq.ValidationError):
        await ours(**options).submit("chat", CHAT)
    with pytest.raises(vorq.ValidationError):
        await ours(**options).batches.submit([line(), line()])


@pytest.mark.parametrize("limit", [0.1, None, "-1"])
def test_the_limit_is_usd(ours, limit):
    with pytest.raises(vorq.ValidationError, match="max_gas_fee"):
        ours(max_gas_fee=limit)


@pytest.mark.parametrize(
    "chain", [PREPAID_BODY, chain_body(8453, "0xF7a0b0444d069aEB58091Ff846b64a11C9e7BcdA")]
)
async def test_a_newer_registry_is_refused_by_name(ours, node, signer, chain):
    node.chain, name = chain, chain["contracts"]["job_registry"]
    fast = sdk.FastSigner(WALLET)
    stock = vorq.Client(signer=fast, cipher=fast.cipher, **node.options)
    for client in (ours(), ours(signer=signer, cipher=PROVIDER), stock):
        with pytest.raises(vorq.ValidationError, match=f"{name}.*OrderBuilder"):
            await client.submit("chat", CHAT)
        with pytest.raises(vorq.ValidationError, match=name):
            await client.batches.submit(lines(1))
    assert signer.signed == ["sign_nonce"] and not node.payments


async def test_an_unknown_registry_is_paid_as_the_sdk_pays_it(ours, node):
    node.chain = chain_body(31337, "0x" + "ab" * 20, "Test Dollar")
    await ours().submit("chat", CHAT)
    await ours().batches.submit(lines(2))
    assert len(node.jobs) == 3


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"max_tokens": 0}, "max_tokens"),
        ({"temperature": float("nan")}, "temperature"),
        ({"max_output_tokens": 9}, "max_tokens"),
        ({"reasoning_max_tokens": 512}, "reasoning_max_tokens"),
        ({"user": "\ud83c"}, "user"),
    ],
)
async def test_a_request_that_the_sdk_guesses_at(ours, node, change, path):
    with pytest.raises(vorq.ValidationError, match=path) as single:
        await ours().submit("chat", CHAT | change)
    with pytest.raises(vorq.ValidationError, match=f"^line 2: .*{path}") as batch:
        await ours().batches.submit([line(), line(**change)])
    assert single.value.__cause__.code == batch.value.__cause__.code
    assert not node.payments


@pytest.mark.parametrize("name", ["max_rate_in", "max_rate_out", "units_out"])
async def test_a_limit_beside_the_body_is_not_ignored(ours, node, name):
    with pytest.raises(vorq.ValidationError, match=f"^line 1: {name}: belongs inside body"):
        await ours().batches.submit([line() | {name: "1"}])
    assert not node.requests


@pytest.mark.parametrize("place", [0, 600])
async def test_a_line_refused_while_sealing_is_named(ours, node, place):
    node.asks_within = lambda *_: [{"provider_id": 7, "rate_in": "1", "rate_out": "9000000"}]
    batch = [line(units_out=2**32 - 1 if n == place else 1) for n in range(700)]
    with pytest.raises(vorq.ValidationError, match=f"^line {place + 1}: "):
        await ours().batches.submit(batch)
    assert not node.files


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"properties": {"messages": {"type": "string"}}}, r"messages .*\(type: string\)"),
        (
            {"properties": {"messages": {"items": {"properties": {"content": {"maxLength": 3}}}}}},
            r"messages\[0\].content .*\(maxLength: 3\)",
        ),
        ({"properties": {"messages": False}}, "'messages' is not supported"),
        ({"oneOf": [{"required": ["input"]}]}, "the request .*oneOf"),
    ],
)
async def test_a_schemas_refusal_names_the_rule_and_shows_no_prompt(ours, node, schema, words):
    node.schema = schema
    for submit in (ours().submit("chat", CHAT), ours().batches.submit([line()])):
        with pytest.raises(vorq.ValidationError, match=words) as caught:
            await submit
        assert "hello" not in "".join(traceback.format_exception(caught.value))


async def test_windows(ours, node):
    with pytest.raises(vorq.ValidationError, match="sla"):
        await ours().submit("chat", CHAT, sla="1d")
    with pytest.raises(vorq.ValidationError, match="sla"):
        await ours().batches.submit(lines(1), "1d")
    for sla, seconds, life in [("2H", 7200, 10_800), ("batch", 86_400, 86_340)]:
        before = int(time.time())
        single = await ours().submit("chat", CHAT, sla=sla)
        batch = await ours().batches.submit(lines(2), sla)
        for terms in (node.jobs[job_id]["terms"] for job_id in (single.id, *batch.job_ids)):
            assert terms.sla_secs == seconds
            assert before <= terms.expires_at - life <= time.time()
