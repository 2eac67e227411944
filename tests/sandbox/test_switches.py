"""The sandbox goes wrong as it is told to, from Python and from the command line."""

import signal

import httpx
import pytest

import command
import vorq_fast as vf
from common import WALLET, refused
from vorq_fast.sandbox import Sandbox, read_report


def status_of(send):
    try:
        return send().status_code
    except httpx.TransportError:
        return None


@pytest.mark.parametrize(
    ("fault", "status", "jobs"),
    [
        ("drop_before", None, 0),
        ("drop_after", None, 1),
        ("cut_body", None, 1),
        ("bad_gateway_before", 502, 0),
        ("bad_gateway", 502, 1),
        ("timeout", 504, 1),
        ("unavailable", 503, 0),
        ("fee_change", 409, 0),
    ],
)
def test_a_scripted_fault_strikes_once_and_before_or_after_the_work(bare, fault, status, jobs):
    bare.sandbox.script("POST /v1/j*", fault, skip=1)
    order = bare.order()
    assert bare.post("/v1/jobs", order.quote_body).status_code == 402
    assert status_of(lambda: bare.post("/v1/jobs", order.body)) == status
    assert bare.post("/v1/jobs", order.quote_body).status_code == 402
    report = bare.sandbox.report()
    assert (len(report.jobs), report.faults) == (jobs, {fault: 1})
    assert report.requests["POST /v1/jobs"] == 3


def test_a_stalled_request_does_its_work(bare):
    bare.sandbox.script("POST /v1/jobs", "stall")
    order = bare.order()
    with pytest.raises(httpx.ReadTimeout):
        bare.http.post("/v1/jobs", content=order.body, timeout=httpx.Timeout(60, read=0.2))
    while not bare.sandbox.report().jobs:
        bare.get("/evm/chain")
    assert bare.job(order)


def test_the_same_seed_draws_the_same_faults():
    def statuses(seed):
        with (
            Sandbox(seed=seed, drop_before=0.2, bad_gateway=0.2, timeout=0.2) as sandbox,
            httpx.Client(base_url=sandbox.url, trust_env=False, verify=False) as http,
        ):
            return [status_of(lambda: http.get("/evm/chain")) for _ in range(30)]

    first = statuses(1)
    assert set(first) == {None, 200, 502, 504}
    assert first == statuses(1) != statuses(2)


def test_a_forged_result_is_paid_for_and_refused_by_the_reader(bare):
    bare.sandbox.set(forge=1)
    codes = set()
    for _ in range(8):
        with pytest.raises(vf.Error) as caught:
            bare.result(bare.submit())
        codes.add(caught.value.code)
    assert codes == {"not_sealed", "wrong_job"}
    assert bare.sandbox.report().answered == {"Hello?": 8}


@pytest.mark.parametrize(("fault", "kept"), [("cut_file", [0, 1]), ("repeat_row", [0, 0, 1, 2])])
def test_a_result_file_can_be_spoilt(bare, fault, kept):
    bare.sandbox.set(**{fault: 1})
    orders = [bare.order() for _ in range(3)]
    rows = bare.rows(bare.until(bare.batch(order.body for order in orders), "completed"), "output")
    assert [row["vorq"]["job_id"] for row in rows] == [orders[index].job_id for index in kept]


def test_a_bad_switch_is_named():
    for code, switch in [
        ("unknown_field", {"drop": 1}),
        ("invalid_field", {"fail": 1.5}),
        ("invalid_field", {"capacity": "5"}),
        ("invalid_field", {"rules": "1"}),
        ("invalid_usd", {"gas_fee": "$1"}),
    ]:
        with refused(code, *switch):
            Sandbox(**switch)


def test_the_command_serves_until_it_is_stopped_and_is_steered_over_http():
    with command.start("sandbox --port 0 --rules 0.2.0 --fee-bps 50 --unavailable 1") as process:
        try:
            url = process.stdout.readline().decode().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, verify=False) as http:
                assert http.get("/evm/chain").status_code == 503
                assert http.post("/sandbox/set", json={"unavailable": 7}).status_code == 400
                http.post("/sandbox/set", json={"unavailable": 0}).raise_for_status()
                chain = http.get("/evm/chain").json()
            assert (vf.Network.from_wire(chain).rules, chain["fee_bps"]) == ("0.2.0", 50)
            report = read_report(url)
            assert (report.faults, report.paid(WALLET.address)) == ({"unavailable": 1}, 0)
            code, _, err = command.run("sandbox --port " + url.rpartition(":")[2])
            assert code == 1 and "address already in use" in err
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_the_command_takes_a_pace_and_providers():
    words = "sandbox --port 0 --pace live --speed 20 --provider 3 --provider 5:price=2,capacity=9"
    with command.start(words) as process:
        url = process.stdout.readline().decode().split()[-1]
        with httpx.Client(base_url=url, trust_env=False, verify=False) as http:
            http.post("/sandbox/provider", json={"id": 3, "price": 3}).raise_for_status()
            asks = http.get("/evm/asks?model=3").json()["asks"]
            assert http.get("/evm/providers/5").json()["capacity"] == 9
        process.terminate()
    assert {ask["provider_id"]: ask["rate_in"] for ask in asks} == {5: "0.1", 3: "0.15"}
    code, _, err = command.run("sandbox --port 0 --provider 5:price")
    assert code == 2 and "8:price=1.1" in err
