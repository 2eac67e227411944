"""What our client refuses and the SDK's would sign."""

import time
import traceback

import pytest
import vorq

from common import CHAT, PROVIDER, WALLET
from coordinator import chain_of
from sdk.helpers import KeyService, both_eras, inputs, line, lines
from vorq_fast import format_usd, sdk

pytestmark = pytest.mark.anyio

CAP = 206  # Of CHAT, in atomic units: $0.0002.
THOUSAND_DOLLARS = 10**9
UNKNOWN = chain_of(31337, "0x" + "ab" * 20, "Test Dollar")


@pytest.fixture
def signer():
    return KeyService()


@both_eras
async def test_an_inflated_quote(ours, node, signer):
    node.gas_fee = THOUSAND_DOLLARS
    for client in (ours(), ours(signer=signer, cipher=PROVIDER)):
        with pytest.raises(vorq.ValidationError, match="max_gas_fee"):
            await client.submit("chat", CHAT)
        with pytest.raises(vorq.ValidationError, match="max_gas_fee"):
            await client.batches.submit(lines(3))
    assert not (signer.payments or node.payments or node.files)
    node.gas_fee = 10**60
    with pytest.raises(vorq.VorqError, match="quote"):
        await ours().submit("chat", CHAT)


@both_eras
async def test_rates_a_million_times_too_high(ours, node, signer):
    node.asks = {7: ("50000", "400000")}
    for client in (ours(), ours(signer=signer, cipher=PROVIDER)):
        with pytest.raises(vorq.ValidationError, match=r"max_amount allows \$10$"):
            await client.submit("chat", CHAT)
        with pytest.raises(vorq.ValidationError, match=r"^line 1: .*max_amount"):
            await client.batches.submit(lines(3))
    assert not (node.payments or node.files or node.wallet(WALLET.address).deposits)
    assert {job.cap for job in node.quotes} == {1}
    assert signer.signed.count("sign_order_v2") == len(node.quotes) / 2


@both_eras
async def test_the_limit_of_a_batch(ours, node, signer):
    node.asks = {7: ("0", "10000")}
    with pytest.raises(vorq.ValidationError, match=r"max_batch_amount allows \$500$"):
        await ours(signer=signer, cipher=PROVIDER).batches.submit(lines(97))
    assert signer.signed == ["sign_nonce", "sign_order_v2"] and not node.files
    each = 5_120_000 + 51_200 + 3000
    for name, most in [("max_batch_amount", 2 * each), ("max_amount", each)]:
        await ours(**{name: format_usd(most)}).batches.submit(lines(2))
        with pytest.raises(vorq.ValidationError, match=name):
            await ours(**{name: format_usd(most - 1)}).batches.submit(lines(2))


async def test_an_inflated_requote(ours, node, signer):
    node.later_gas_fees = [THOUSAND_DOLLARS]
    with pytest.raises(vorq.ValidationError, match=r"would be \$1000\."):
        await ours(signer=signer, cipher=PROVIDER).submit("chat", CHAT)
    assert (signer.payments, node.jobs) == (1, {})


@pytest.mark.parametrize(("options", "most"), [({}, 100_000), ({"max_gas_fee": "2.5"}, 2_500_000)])
async def test_the_limit_is_exact(ours, node, options, most):
    node.fee_bps, node.gas_fee = 1000, most
    await ours(**options).submit("chat", CHAT)
    await ours(**options).batches.submit([line(), line()])
    node.work()
    assert [job.locked for job in node.jobs.values()] == [CAP + CAP // 10 + most] * 3
    node.gas_fee += 1
    with pytest.raises(vorq.ValidationError):
        await ours(**options).submit("chat", CHAT)
    with pytest.raises(vorq.ValidationError):
        await ours(**options).batches.submit([line(), line()])


@pytest.mark.parametrize("limit", [0.1, None, "-1"])
@pytest.mark.parametrize("name", ["max_gas_fee", "max_amount", "max_batch_amount"])
def test_a_limit_is_usd(ours, name, limit):
    with pytest.raises(vorq.ValidationError, match=name):
        ours(**{name: limit})


@pytest.mark.parametrize("known", [False, True])
async def test_the_coordinator_cannot_scale_the_limits_by_its_decimals(ours, node, known):
    node.chain = (node.chain if known else UNKNOWN) | {"decimals": 12}
    with pytest.raises(vorq.VorqError, match="decimals"):
        await ours().submit("chat", CHAT)
    assert not (node.quotes or node.payments)


async def test_a_superseded_registry_is_refused_by_name(ours, node, signer):
    name = "0xF7a0b0444d069aEB58091Ff846b64a11C9e7BcdA"
    node.chain = chain_of(8453, name, "USD Coin")
    for client in (ours(), ours(signer=signer, cipher=PROVIDER)):
        with pytest.raises(vorq.ValidationError, match=name):
            await client.submit("chat", CHAT)
        with pytest.raises(vorq.ValidationError, match=name):
            await client.batches.submit(lines(1))
    assert signer.signed == ["sign_nonce"] and not node.payments


@pytest.mark.parametrize("rules", ["0.3.1"])
async def test_the_stock_client_signs_nothing_for_the_newer_registry_with_our_signer(node):
    fast = sdk.FastSigner(WALLET)
    with pytest.raises(vorq.ValidationError, match=r"0xe09855.*vorq_fast\.sdk\.Client"):
        await vorq.Client(signer=fast, cipher=fast.cipher, **node.options).submit("chat", CHAT)
    assert not node.quotes


async def test_an_unknown_registry_is_paid_as_the_sdk_pays_it(ours, node):
    node.chain = UNKNOWN
    await ours().submit("chat", CHAT)
    await (await ours().batches.submit(lines(2))).results()
    assert len(node.jobs) == 3


@pytest.mark.parametrize("rules", ["0.3.1"])
async def test_an_unknown_registry_that_speaks_the_newer_protocol(ours, node):
    node.chain = UNKNOWN
    for submit in (ours().submit("chat", CHAT), ours().batches.submit(lines(2))):
        with pytest.raises(vorq.ValidationError) as caught:
            await submit
        assert caught.value.__cause__.code == "unknown_registry"
    assert not (node.payments or node.files)
    results = await (await ours(rules="0.3.1").batches.submit(lines(2))).results()
    assert [result.text for result in results] == ["Hello."] * 2


@both_eras
async def test_requests_are_respelled(ours, node):
    asked = {"instructions": "Answer in French.", "input": "Hi"}
    messages = [
        {"role": "system", "content": "Answer in French."},
        {"role": "user", "content": "Hi"},
    ]
    for options, sealed in [({}, {"messages": messages}), ({"respell": False}, asked)]:
        single = await ours().submit("chat", asked, **options)
        batch = await ours().batches.submit([{"body": {"model": "chat", **asked}}], **options)
        await batch.results()
        assert inputs(node, [single.id, *batch.job_ids]) == [sealed] * 2


async def test_a_media_request_needs_its_shape(ours, node):
    foxes = {"prompt": "A fox", "size": "1536x1024", "n": 4}
    for request in (foxes, {"prompt": "A fox"}, CHAT | {"duration": 600}, CHAT | {"n": 4}):
        with pytest.raises(vorq.ValidationError):
            await ours().submit("painter", request)
    assert not node.payments
    handle = await ours().submit("painter", foxes, expect="image")
    assert handle.order.terms.units_out == 4 * 1536 * 1024


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"max_tokens": 0}, "max_tokens"),
        ({"temperature": float("nan")}, "temperature"),
        ({"max_output_tokens": 9}, "max_tokens"),
        ({"reasoning_max_tokens": 512}, "reasoning_max_tokens"),
        ({"stop": "\ud83c"}, "stop"),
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
    with pytest.raises(vorq.ValidationError, match=f"^line 1: {name}: .*inside body"):
        await ours().batches.submit([line() | {name: "1"}])
    assert not node.requests


@pytest.mark.parametrize("place", [0, 600])
async def test_a_line_refused_while_pricing_is_named(ours, node, place):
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
    for sla in ("1d", "15m", "2h"):
        with pytest.raises(vorq.ValidationError, match=r"^sla"):
            await ours().submit("chat", CHAT, sla=sla)
        with pytest.raises(vorq.ValidationError, match=r"^completion_window"):
            await ours().batches.submit(lines(1), sla)
    for sla, seconds, life in [("1H", 3600, 7200), (3600, 3600, 7200), ("batch", 86_400, 86_340)]:
        before = int(time.time())
        single = await ours().submit("chat", CHAT, sla=sla)
        batch = await ours().batches.submit(lines(2), sla)
        node.work()
        for terms in (node.jobs[job_id].terms for job_id in (single.id, *batch.job_ids)):
            assert terms.sla_secs == seconds
            assert before <= terms.expires_at - life <= time.time()
