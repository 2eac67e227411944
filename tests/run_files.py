"""Input files for runs, and the checks that every run's outputs must pass."""

import asyncio
import json
import time
from pathlib import Path

from openai.types import CreateEmbeddingResponse
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from common import WALLET
from simulation import URL
from vorq_fast.batch import run_file, run_status
from vorq_fast.sandbox import made_up_vector

FORMS = {
    "/v1/chat/completions": ChatCompletion,
    "/v1/responses": Response,
    "/v1/embeddings": CreateEmbeddingResponse,
}


def chat(text, **more):
    body = {
        "model": "chat-small",
        "messages": [{"role": "user", "content": text}],
        "max_tokens": 64,
    }
    return {"custom_id": text, "url": "/v1/chat/completions", "body": body | more}


def response(text, **more):
    body = {"model": "chat-large", "input": text, "max_output_tokens": 64}
    return {"custom_id": text, "url": "/v1/responses", "body": body | more}


def embedding(text, **more):
    body = {"model": "embed", "input": text}
    return {"custom_id": text, "url": "/v1/embeddings", "body": body | more}


def write(lines, name="in.jsonl"):
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))


def read(name):
    path = Path(name)
    return [json.loads(row) for row in path.read_bytes().splitlines()] if path.exists() else []


def answers():
    return read("out.jsonl")


def errors():
    return {row["custom_id"]: row["error"]["code"] for row in read("out.errors.jsonl")}


def typed(row, url):
    return FORMS[url].model_validate_json(json.dumps(row["response"]["body"]), strict=True)


def check_outputs(lines, sandbox, bill):
    """Each line has one row, in order, with its own answer. The rows add up to the wallet."""
    failed, report = errors(), sandbox.report()
    completions = report.answered
    assert list(failed) == [line["custom_id"] for line in lines if line["custom_id"] in failed]
    answered = [line for line in lines if line["custom_id"] not in failed]
    for line, row in zip(answered, answers(), strict=True):
        text, answer = line["custom_id"], typed(row, line["url"])
        assert (row["custom_id"], answer.model) == (text, line["body"]["model"])
        match answer:
            case ChatCompletion():
                assert answer.choices[0].message.content.endswith(f": {text}")
            case Response():
                assert answer.output_text.endswith(f": {text}")
            case _:
                assert [each.embedding for each in answer.data] == [made_up_vector(text)]
        assert completions[text] == 1
    rows = answers() + read("out.errors.jsonl")
    paid = sum(row["vorq"]["paid"] for row in rows) + bill.paid_for_others
    assert paid == bill.paid == report.paid(WALLET.address)
    assert not any(wallet.locked or wallet.reserved for wallet in report.wallets.values())


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(source="in.jsonl", output="out.jsonl", signer=WALLET, **options):
    """A run in a simulated world."""
    options = {"budget": "5", "top_up": "1", "storage": URL} | options
    return run_file(source, output, signer, URL, **options)


async def run_and_check(world, lines, **options):
    write(lines)
    report = await start(**options)
    check_outputs(lines, world, report)
    assert (report.completed, report.failed) == (len(answers()), len(errors()))
    assert report == run_status("out.jsonl") and report.paid <= report.budget
    return report


def chats(count, first=0, **more):
    return [chat(f"line {number}", **more) for number in range(first, first + count)]


def texts(count, first=0):
    return [embedding(f"text {number}") for number in range(first, first + count)]


def claimed(world):
    return [job for job in world.report().jobs.values() if job.claimed]


def moved_money(world):
    return bool(world.report().jobs or world.sent("deposit"))


async def interrupt(world, condition, **options):
    """Starts a run in a process of its own, and kills that once the condition holds."""
    process = world.process()
    process.spawn(start(**options))
    await world.until(condition, step=0.05)
    process.crash()
    await asyncio.sleep(1)
