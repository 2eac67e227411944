"""A program that gets 1,000 prompts answered, from wherever an earlier run of it was killed."""

import asyncio
import logging
import random
import sys

import vorq_fast as vf
from vorq_fast.exchange import Exchange

SINGLES, LINES, WAVE = 200, 800, 200


async def persistently(call):
    while True:
        try:
            return await call()
        except vf.Error as error:
            if error.kind != "transient" and error.code != "login_failed":
                raise


async def answer(exchange, numbers, in_batch):
    keys = [str(number) for number in numbers]
    requests = [{"input": f"prompt {number}", "max_tokens": 50} for number in numbers]

    async def submit():
        if in_batch:
            return await exchange.submit_many("chat-small", requests, keys, "ada")
        return [await exchange.submit("chat-small", requests[0], keys[0], "ada")]

    for number, job in zip(numbers, await persistently(submit), strict=True):
        done = await job.wait()
        while done.error and done.error.code == "result_unavailable":
            done = await job.wait()
        assert done.status == "failed" or done.result.text.endswith(f": prompt {number}"), done


async def main(url, store):
    logging.disable(logging.WARNING)
    exchange = Exchange(vf.WalletSigner.from_env(), url, store, url, top_up="1", poll=0.05)
    await persistently(exchange.__aenter__)
    records = exchange.journal.records(limit=10**6)
    paid = {int(each.key) for each in records if each.gas_fee}
    singles = [([number], False) for number in range(SINGLES)]
    waves = [(range(n, n + WAVE), True) for n in range(SINGLES, SINGLES + LINES, WAVE)]
    work = iter(random.Random(0).sample(singles + waves, len(singles + waves)))

    async def worker():
        for numbers, in_batch in work:
            if not paid.issuperset(numbers):
                await answer(exchange, numbers, in_batch)

    await asyncio.gather(*(worker() for _ in range(100)))
    await exchange.__aexit__(None)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
