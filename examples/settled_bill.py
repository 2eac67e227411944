"""Takes four jobs through quote, order, open, result and settlement, and prints the bill.

The gateway and its worker share this process and a private network. The replies are made up.
"""

import tempfile
from pathlib import Path

import vorq_fast as vf
from vorq_fast.metering import Ledger

network = vf.Network.private("gateway.example")
fees = vf.Fees(fee_bps=100, gas_fee="0")
tenant, worker_key = vf.Ed25519Signer.generate(), vf.BoxKey.generate()
builder = vf.OrderBuilder(tenant, network, fees, max_amount="5")

# Only the header of a PNG, which is what opening an order reads.
PNG = "iVBORw0KGgoAAAANSUhEUgAABAAAAAQACAIAAAAAAAAA"
PHOTO = {"b64": PNG, "media_type": "image/png", "width": 1024, "height": 1024}

# A name, the model's shape, its USD rates, the request, and what the worker answers.
JOBS = [
    (
        "chat",
        "text",
        vf.Rates("3", "15"),
        {"messages": [{"role": "user", "content": "Name a river in Peru."}], "max_tokens": 512},
        {
            "choices": [{"message": {"content": "The Ucayali."}}],
            "usage": {"prompt_tokens": 14, "completion_tokens": 5},
        },
    ),
    (
        "image edit",
        "image",
        vf.Rates("0.02", "0.04"),
        {"prompt": "Make it dusk.", "image": PHOTO, "num_images": 2},
        {"images": [PHOTO]},
    ),
    (
        "video",
        "video",
        vf.Rates("0", "0.1"),
        {"prompt": "Rain on a tin roof.", "resolution": "720p", "duration": 8},
        {"video": {"b64": "aGVsbG8=", "width": 1280, "height": 720, "duration_secs": 6}},
    ),
    (
        "embedding",
        "text",
        vf.Rates("0.5", "0"),
        {"input": ["The tide turns at noon.", "Slack water follows."]},
        {"object": "list", "data": [{"embedding": [0.1]}] * 2, "usage": {"prompt_tokens": 11}},
    ),
]


def work(body, ask, shape, answer, ledger):
    """The worker's side. A signature alone authorises nothing, so it checks three more things."""
    # Who is ordering, at what rates; and the amount, which is worked out again from the fees.
    job = vf.open_order(
        body, network, worker_key, shape, owners={tenant.address}, fees=fees, ask=ask
    )
    # That the order is no replay.
    if not ledger.reserve(job.job_id, job.owner, job.amount):
        raise RuntimeError("this order has been seen before")
    return job.seal_result(answer)


def completion(result):
    """The output count to settle on. A gateway that doubts its workers uses `metering.charge`."""
    match result:
        case vf.TextResult():
            return result.output_tokens
        case vf.MediaResult():
            return result.units
        case vf.EmbeddingResult():
            return 0


def bill(ledger):
    ledger.credit("top-up", tenant.address, vf.parse_usd("10"))
    row = "{:<12}" + "{:>12}" * 5
    print(row.format("USD", "worst case", "cost", "charge", "fee", "refund"))
    for model_id, (name, shape, rates, request, answer) in enumerate(JOBS):
        ask = vf.Ask(model_id, provider_id=1, box_key=worker_key.public_key, rates=rates)
        units_out = 0 if name == "embedding" else None
        quote = builder.quote(request, ask, units_out, expect=shape)
        order = builder.build(request, ask, units_out, expect=shape)
        sealed = work(order.body, ask, shape, answer, ledger)
        result = vf.read_result(sealed, rates, tenant.result_key, order.job_id)
        paid = vf.settle(order.terms, fees, completion(result), network=network)
        ledger.settle(order.job_id, paid.total)
        worst, *parts = map(vf.format_usd, (quote.amount, paid.charge, paid.fee, paid.refund))
        print(row.format(name, worst, result.cost_usd, *parts))
    print(f"Of $10, the tenant has ${vf.format_usd(ledger.available(tenant.address))} left.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Ledger(Path(folder, "ledger.db")) as accounts:
        bill(accounts)
