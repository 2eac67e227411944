"""What the SDK's client and ours must both do, against the same coordinator."""

import json
from decimal import Decimal

import pytest
import vorq

from common import CHAT, PROVIDER, WALLET
from coordinator import BASE_URL, chat_reply, error, reply
from sdk.helpers import KeyService, TrustingVerifier, line, lines

pytestmark = pytest.mark.anyio

SHARE = {"box_key": PROVIDER.public_key, "rate_out": "0.4", "lines": 1}


async def test_a_single_job(either, node):
    async with either() as client:
        handle = await client.submit("chat", CHAT, sla="async", custom_id="mine")
        result = await handle.result()
    job = node.jobs[handle.id]
    assert isinstance(client, vorq.Client) and isinstance(handle, vorq.JobHandle)
    assert handle.task_cid == "task"
    assert (job.terms.units_out, job.terms.sla_secs) == (512, 3600)
    assert job.envelope == {
        "v": "vorq-env-v1",
        "owner": WALLET.address,
        "result_key": WALLET.result_key.public_key,
        "input": CHAT,
        "custom_id": "mine",
    }
    assert type(result) is vorq.TextResult
    assert (result.text, result.cost, result.custom_id) == ("Hello.", "0.0000018", "mine")


@pytest.mark.parametrize(
    ("model", "request_", "options", "units"),
    [
        ("chat", "Hi", {}, (3, 4096)),
        ("painter", {"prompt": "a fox", "width": 512, "height": 256}, {}, (0, 131_072)),
        ("painter", {"prompt": "a fox", "resolution": "480p", "duration": 2}, {}, (0, 819_840)),
        ("embedder", {"input": ["a", "b"]}, {"units_out": 0}, (4, 0)),
    ],
)
async def test_units_of_each_shape(either, node, model, request_, options, units):
    terms = node.jobs[(await either().submit(model, request_, **options)).id].terms
    assert (terms.units_in, terms.units_out) == units


@pytest.mark.parametrize(
    ("options", "placed"),
    [
        ({"provider": 8}, (8, 60_000, 500_000)),
        ({"confidential": True}, (8, 60_000, 500_000)),
        ({"max_rate_in": Decimal("0.055")}, (7, 50_000, 400_000)),
        ({"max_rate_in": "0.01"}, (0, 10_000, 400_000)),
        ({"max_rate_in": "0.01", "max_rate_out": "0.1", "provider": 8}, (8, 10_000, 100_000)),
    ],
)
async def test_where_a_job_is_placed(either, node, options, placed):
    handle = await either(verifier=TrustingVerifier()).submit("chat", CHAT, **options)
    terms = node.jobs[handle.id].terms
    assert (terms.designated, terms.rate_in, terms.rate_out) == placed


async def test_a_requote_changes_only_the_payment(either, node):
    node.later_gas_fees = [4000]
    await either().submit("chat", CHAT)
    first, second = node.payments
    assert {name for name in first if first[name] != second[name]} == {"amount", "auth_sig"}
    assert len(node.jobs) == 1


async def test_requotes_have_an_end(either, node):
    node.later_gas_fees = list(range(4000, 4020))
    with pytest.raises(vorq.VorqError, match="quote"):
        await either().submit("chat", CHAT)
    assert node.later_gas_fees and not node.jobs


async def test_a_large_container_is_uploaded_once(either, node):
    node.gas_fee, node.later_gas_fees = 3000, [4000]
    handle = await either().submit("chat", "x" * 15_700_000)
    assert list(node.files) == [node.jobs[handle.id].body["container_cid"]]
    assert not any("container" in payment for payment in node.payments)


@pytest.mark.parametrize(
    ("status", "kind"), [(409, vorq.StateConflictError), (402, vorq.VorqError)]
)
async def test_a_refused_order(either, node, status, kind):
    node.script("submit", error(status, "no"), times=9)
    with pytest.raises(vorq.VorqError) as caught:
        await either().submit("chat", CHAT)
    assert (type(caught.value), caught.value.status_code) == (kind, status)


async def test_a_dropped_answer_does_not_post_twice(either, node):
    node.script("submit", "drop_after")
    handle = await either().submit("chat", CHAT)
    assert [payment["job_id"] for payment in node.payments] == [handle.id]


async def test_cancelling(either, node):
    node.paused = True
    handle = await either().submit("chat", CHAT)
    await handle.cancel()
    with pytest.raises(vorq.JobFailed):
        await handle.result()


@pytest.mark.parametrize(
    ("model", "options", "kind"),
    [
        ("unknown", {}, vorq.ValidationError),
        ("chat", {"units_out": -1}, vorq.ValidationError),
        ("chat", {"max_rate_in": 0.05}, vorq.ValidationError),
        ("chat", {"confidential": True}, vorq.ValidationError),
        ("chat", {"max_rate_in": "0.01"}, vorq.EscrowKeyUnverified),
    ],
)
async def test_a_job_that_is_not_sent(either, node, model, options, kind):
    with pytest.raises(vorq.VorqError) as caught:
        await either().submit(model, CHAT, **options)
    assert type(caught.value) is kind and not node.payments


async def test_a_batch_from_a_list_or_a_file(either, node, tmp_path):
    path = tmp_path / "batch.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in lines(5)))
    for source in (lines(5), str(path)):
        handle = await either().batches.submit(source, "async", metadata={"team": "a"})
        results = await handle.results()
        assert [result.job_id for result in results] == handle.job_ids
        assert [result.custom_id for result in results] == [f"id-{n}" for n in range(5)]
        inputs = [node.jobs[job_id].envelope["input"] for job_id in handle.job_ids]
        assert inputs == [{**CHAT, "seed": n} for n in range(5)]
        created = node.batches[handle.id].body
        assert (created["completion_window"], created["metadata"]) == ("1h", {"team": "a"})
        assert (await handle.status(), handle.request_counts["completed"]) == ("completed", 5)


async def test_where_the_lines_of_a_batch_are_placed(either, node):
    node.capacity[7] = 2
    batch = [
        line(),
        line(provider=8, units_out=9),
        line(max_rate_in="0.01"),
        line(),
        line(max_rate_in="0.01", max_rate_out=Decimal("0.2")),
        line(),
        line(model="painter", max_rate_out="0.40"),
    ]
    handle = await either(verifier=TrustingVerifier()).batches.submit(batch)
    node.work()
    terms = [node.jobs[job_id].terms for job_id in handle.job_ids]
    assert [(t.model_id, t.designated, t.rate_in, t.rate_out, t.units_out) for t in terms] == [
        (3, 7, 50_000, 400_000, 512),
        (3, 8, 60_000, 500_000, 9),
        (3, 0, 10_000, 400_000, 512),
        (3, 7, 50_000, 400_000, 512),
        (3, 0, 10_000, 200_000, 512),
        (3, 8, 60_000, 500_000, 512),
        (4, 7, 50_000, 400_000, 512),
    ]
    one = {"model_id": 3, "lines": 1, "units_in": 19, "units_out": 512}
    assert node.plans[0]["models"][:3] == [
        {"model_id": 3, "lines": 3, "units_in": 57, "units_out": 1536},
        {**one, "units_out": 9, "providers": [8]},
        {**one, "max_rate_in": "0.01"},
    ]
    assert node.plans[1] == {"completion_window": "24h", "models": [one]}


@pytest.mark.parametrize(
    ("batch", "options", "kind"),
    [
        ([], {}, vorq.ValidationError),
        ([line("a"), line("a")], {}, vorq.ValidationError),
        ([line("a" * 65)], {}, vorq.ValidationError),
        ([line(model="")], {}, vorq.ValidationError),
        ([line(), line(url="/v1/embeddings")], {}, vorq.ValidationError),
        ([line(url="/v1/images")], {}, vorq.ValidationError),
        ([line(provider=0)], {}, vorq.ValidationError),
        ([line(max_rate_in=1)], {}, vorq.ValidationError),
        ([line(max_rate_in="0.0000001")], {}, vorq.ValidationError),
        ([line()], {"providers": []}, vorq.ValidationError),
        ([line(max_rate_in="0.05")], {"providers": [8]}, vorq.ValidationError),
        (lines(5), {}, vorq.ValidationError),
        ([line(max_rate_in="0.01")], {}, vorq.EscrowKeyUnverified),
    ],
)
async def test_a_batch_that_is_not_sent(either, node, batch, options, kind):
    node.capacity = {7: 2, 8: 2}
    signer = KeyService()
    client = either(signer=signer, cipher=vorq.SealedBoxCipher.generate())
    with pytest.raises(vorq.VorqError) as caught:
        await client.batches.submit(batch, **options)
    assert type(caught.value) is kind and set(signer.signed) <= {"sign_nonce"}


@pytest.mark.parametrize(
    "plan",
    [
        None,
        [],
        [{}],
        [{"allocation": [{"provider_id": 7}]}],
        [{"allocation": [SHARE | {"provider_id": 8, "rate_in": "0.05"}]}],
        [{"allocation": [SHARE | {"provider_id": 7, "rate_in": "0.06"}]}],
    ],
)
async def test_a_plan_that_breaks_what_was_asked(either, node, plan):
    node.plan = lambda body: reply(402, {"plan": plan})
    with pytest.raises(vorq.VorqError):
        await either().batches.submit([line(provider=7, max_rate_in="0.05")])
    assert not node.files


async def test_a_published_schema_is_applied(either, node):
    node.schema = {"properties": {"messages": {}, "max_tokens": {"maximum": 100}}}
    with pytest.raises(vorq.ValidationError, match="max_tokens"):
        await either().batches.submit([line(max_tokens=50), line()])
    with pytest.raises(vorq.ValidationError, match="max_tokens"):
        await either().submit("chat", CHAT)
    await either().batches.submit([line()], validate_params=False)
    assert len(node.batches) == 1


async def test_callbacks_get_results_and_failed_lines(either, node):
    node.fate = lambda envelope: "fail" if envelope["custom_id"] == "id-1" else "settle"
    handle = await either().batches.submit(lines(3))
    texts, errors = [], []

    async def on_result(result):
        texts.append(result.text)

    await either().batches.get(handle.id).consume(on_result, errors.append)
    assert texts == ["Hello.", "Hello."]
    stated = {"message": "this line did not deliver: provider_fail", "code": "provider_fail"}
    assert errors == [vorq.JobError(*stated.values(), handle.job_ids[1], None, stated)]


async def test_another_signer_does_all_the_signing(either, node):
    signer, cipher = KeyService(), vorq.SealedBoxCipher.generate()
    client = either(signer=signer, cipher=cipher)
    single = await (await client.submit("chat", CHAT)).result()
    results = await (await client.batches.submit(lines(3))).results()
    assert [result.text for result in (single, *results)] == ["Hello."] * 4
    orders = {job.id for job in node.quotes} | {*node.jobs}
    assert (signer.signed.count("sign_order_v2"), signer.payments) == (len(orders), 4)
    assert {job.envelope["result_key"] for job in node.jobs.values()} == {cipher.public_key}


async def test_another_signer_takes_its_cipher_from_the_environment(either, monkeypatch):
    with pytest.raises(vorq.ValidationError):
        await either(signer=KeyService()).batches.submit(lines(1))
    monkeypatch.setenv("VORQ_CIPHER_KEY", "33" * 32)
    assert either(signer=KeyService()).cipher.public_key == vorq.SealedBoxCipher().public_key
    assert either().cipher.public_key == WALLET.result_key.public_key


async def test_a_session_token(package, either, node):
    token = package.mint_session_token(base_url=BASE_URL, transport=node.transport)
    reader = package.Client.from_session_token(token, **node.options)
    handle = await either().submit("chat", CHAT)
    assert type(reader) is package.Client
    assert await reader.job(handle.id).status() == "completed"
    with pytest.raises(vorq.ResultIntegrityError):
        await reader.job(handle.id).result()
    with pytest.raises(vorq.ValidationError):
        await reader.submit("chat", CHAT)
    buyer = package.Client.from_session_token(token, signer=vorq.WalletSigner(), **node.options)
    assert len(await (await buyer.batches.submit(lines(2))).results()) == 2


def test_no_wallet(either, monkeypatch):
    monkeypatch.delenv("VORQ_WALLET_KEY")
    with pytest.raises(ValueError, match="VORQ_WALLET_KEY"):
        either()


def test_the_transport_for_openai(package, node):
    node.answer = lambda envelope: chat_reply(envelope["input"]["input"].upper())
    with package.sealing_http_client(base_url=BASE_URL, inner_transport=node.transport) as http:
        created = http.post("/v1/responses", json={"model": "chat", "input": "hi"}).json()
        retrieved = http.get(f"/v1/responses/{created['id']}").json()
        node.paused = True
        later = {"model": "chat", "input": "hi", "background": True}
        queued = http.post("/v1/responses", json=later).json()
        cancelled = http.post(f"/v1/responses/{queued['id']}/cancel").json()
        assert http.post("/v1/files", content=b"a prompt").status_code == 400
        assert http.get("/v1/models").json()["data"][0]["id"] == "chat"
        assert http.get("/v1/batches?limit=0").status_code == 400
    assert (created["id"], queued["status"]) == (next(iter(node.jobs)), "queued")
    assert created["output"][0]["content"][0]["text"] == "HI"
    assert (retrieved["output"], cancelled["status"]) == (created["output"], "cancelled")


async def test_the_transport_for_openai_is_not_for_an_event_loop(package, node):
    http = package.sealing_http_client(base_url=BASE_URL, inner_transport=node.transport)
    with pytest.raises(RuntimeError, match="event loop"):
        http.get("/v1/models")


async def test_each_route_of_the_coordinator_gets_the_token(either, node):
    bare = []

    def note(request):
        if "authorization" not in request.headers:
            bare.append(request.route)

    node.intercept = note
    await (await either().submit("chat", CHAT)).result()
    assert bare and all("/auth/" in route or "/ipfs/" in route for route in bare)
