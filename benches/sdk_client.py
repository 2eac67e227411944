"""Times one batch through our client and the SDK's, and finds the longest stall of the event loop.

The coordinator is a stand-in in this process that checks nothing, so the time is the client's.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

import httpx
import vorq

import sdk_peer
import vorq_fast as vf
from vorq_fast import sdk
from vorq_fast.bench import market, workloads
from vorq_fast.bench.machine import machine

RATES = {"rate_in": vf.format_usd(market.RATE_IN), "rate_out": vf.format_usd(market.RATE_OUT)}
GAS_FEE = vf.format_usd(market.GAS_FEE)
MESSAGE = {
    "type": "object",
    "required": ["role"],
    "properties": {
        "role": {"enum": ["system", "user", "assistant"]},
        "content": {"type": ["string", "array"]},
    },
}
SCHEMA = {
    "type": "object",
    "properties": {
        "messages": {"type": "array", "items": MESSAGE},
        "max_output_tokens": {"type": "integer", "minimum": 1, "maximum": 8192},
        "temperature": {"type": "number", "minimum": 0, "maximum": 2},
        "stream": False,
    },
}


class Coordinator(httpx.AsyncBaseTransport):
    """Takes a body piece by piece and lets the loop run in between, as a socket would."""

    def __init__(self, keys: market.Keys, lines: int, schema: dict | None) -> None:
        self.uploaded = 0
        model = {"model_id": market.MODEL_ID, "params_schema": schema}
        share = {"provider_id": market.PROVIDER_ID, "lines": lines, **RATES}
        share["box_key"] = keys.provider.public_key
        self.answers = {
            "/auth/nonce": {"nonce": "n", "chain_id": market.CHAIN["chain_id"]},
            "/auth/session": {"token": "vorq_sess_bench", "expires_at": 2**40},
            "/evm/chain": market.CHAIN,
            f"/evm/providers/{market.PROVIDER_ID}": {"box_key": keys.provider.public_key},
            "/v1/models": {"data": [{"id": "model", "vorq": model}]},
            "/v1/files": {"id": "file", "vorq": {"cid": "file"}},
            "/v1/jobs": {
                "quote": {"gas_fee": GAS_FEE, "fee_bps": market.FEE_BPS, "authorization": {}}
            },
            "/v1/batches": {
                "id": "batch",
                "status": "validating",
                "plan": [{"allocation": [share]}],
            },
        }

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        path = request.url.path
        async for piece in request.stream:
            self.uploaded += len(piece) * (path == "/v1/files")
            await asyncio.sleep(0)
        asks_a_price = path == "/v1/jobs" or (path == "/v1/batches" and not self.uploaded)
        return httpx.Response(402 if asks_a_price else 200, json=self.answers[path])


async def submit(package, keys: market.Keys, source, lines: int, schema) -> tuple[float, float]:
    """Seconds in all, and the longest gap between two ticks of a 1 ms timer."""
    client = package.Client(
        signer=vorq.WalletSigner(keys.wallet_secret.hex()),
        transport=Coordinator(keys, lines, schema),
        base_url="http://coordinator.invalid",
        gateway="http://storage.invalid",
    )
    start = tick = time.perf_counter()
    stall, task = 0.0, asyncio.create_task(client.batches.submit(source))
    while not task.done():
        await asyncio.sleep(0.001)
        previous, tick = tick, time.perf_counter()
        stall = max(stall, tick - previous)
    assert len(set(task.result().job_ids)) == lines
    return tick - start, stall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--schema", action="store_const", const=SCHEMA, help="the model publishes a params_schema"
    )
    options = parser.parse_args()
    keys = market.Keys()
    batch = [
        {"custom_id": f"request-{n}", "body": {"model": "model", **request}}
        for n, request in enumerate(workloads.requests("chat", options.lines))
    ]
    with tempfile.TemporaryDirectory() as folder, sdk_peer.with_coincurve():
        path = Path(folder, "batch.jsonl")
        path.write_text("".join(json.dumps(line) + "\n" for line in batch))
        contenders = {
            "SDK with coincurve, from a list": (vorq, batch),
            "`vorq_fast.sdk`, from a list": (sdk, batch),
            "`vorq_fast.sdk`, from a file": (sdk, str(path)),
        }
        rounds = [
            [
                asyncio.run(submit(who, keys, what, len(batch), options.schema))
                for who, what in contenders.values()
            ]
            for _ in range(options.rounds)
        ]
    best = [min(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True)]
    worst = [max(stall for _, stall in runs) for runs in zip(*rounds, strict=True)]
    print(f"{len(batch):,} chat lines, {options.rounds} rounds, {machine()}")
    print("\n| Client | Best time | Speed-up | Longest stall |\n|---|--:|--:|--:|")
    for name, seconds, stall in zip(contenders, best, worst, strict=True):
        print(f"| {name} | {seconds:.2f} s | {best[0] / seconds:.1f}× | {stall * 1000:,.0f} ms |")


if __name__ == "__main__":
    main()
