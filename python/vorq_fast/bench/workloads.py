"""Seeded requests and results of the sizes that gateways see. No two are equal."""

import base64
import functools
import random
from typing import Any

Json = dict[str, Any]

# How many distinct inputs a workload has, which is also the size of its batch.
BATCH_SIZES = {"chat": 4096, "agent": 512, "vision": 32}
WORKLOADS = tuple(BATCH_SIZES)

_WORDS = (
    "the a of to and in is that for it with as on by this from be are not or we you can will "
    "customer invoice shipment warehouse refund schedule account summary question reply report "
    "please explain compare check draft before after because however delayed missing quarterly"
)


@functools.cache
def _corpus() -> str:
    """ASCII prose in which one sentence in five is quoted and one in four ends a line."""
    rng, words, sentences = random.Random(0), _WORDS.split(), []
    for _ in range(4000):
        sentence = " ".join(rng.choices(words, k=rng.randint(5, 18))).capitalize() + "."
        quote = '"' if rng.random() < 0.2 else ""
        sentences.append(quote + sentence + quote + ("\n" if rng.random() < 0.25 else " "))
    return "".join(sentences)


def prose(rng: random.Random, mean_length: int) -> str:
    start = rng.randrange(len(_corpus()) - 2 * mean_length)
    return _corpus()[start : start + rng.randint(mean_length // 2, mean_length * 3 // 2)]


def _picture(rng: random.Random) -> str:
    return base64.b64encode(rng.randbytes(rng.randint(700_000, 800_000))).decode()


def request(workload: str, rng: random.Random) -> Json:
    messages: list[Json] = [{"role": "system", "content": prose(rng, 200)}]
    if workload == "vision":
        question = {"type": "text", "text": prose(rng, 200)}
        url = "data:image/jpeg;base64," + _picture(rng)
        parts = [question, {"type": "image_url", "image_url": {"url": url}}]
        messages.append({"role": "user", "content": parts})
    else:
        for turn in range(39 if workload == "agent" else 1):
            role = "assistant" if turn % 2 else "user"
            messages.append({"role": role, "content": prose(rng, 720)})
    return {"messages": messages, "max_output_tokens": rng.randint(256, 2048), "temperature": 0.7}


def requests(workload: str, count: int) -> list[Json]:
    """Chat is about 1 KB in two messages, agent 30 KB in forty, and vision 1 MB with an image."""
    rng = random.Random(workload)
    return [request(workload, rng) for _ in range(count)]


def chat_completions(count: int) -> list[Json]:
    rng, outputs = random.Random("completions"), []
    for number in range(count):
        message = {"role": "assistant", "content": prose(rng, 800)}
        read, written = rng.randint(100, 400), len(message["content"]) // 4
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        outputs.append(
            {
                "id": f"cmpl-{number}",
                "object": "chat.completion",
                "choices": [choice],
                "usage": usage,
            }
        )
    return outputs


def generated_images(count: int) -> list[Json]:
    rng, frame = (
        random.Random("images"),
        {"width": 1024, "height": 1024, "content_type": "image/png"},
    )
    return [{"images": [{**frame, "b64": _picture(rng)}]} for _ in range(count)]
