"""Prints what each row of a run's output cost, and how its answer starts.

python examples/show_answers.py answers.jsonl
"""

import json
import sys


def start_of(body):
    if "choices" in body:
        return body["choices"][0]["message"]["content"] or "(a tool call)"
    if "data" in body:
        return f"(embeddings: {len(body['data'])})"
    if "video" in body:
        return f"(a video of {body['video']['duration_secs']} s)"
    first = body["output"][0]
    if first["type"] == "image_generation_call":
        return f"(images: {len(body['output'])})"
    return first["content"][0]["text"] if first["type"] == "message" else f"({first['type']})"


with open(sys.argv[1], encoding="utf-8") as answers:
    for row in map(json.loads, answers):
        name, text = row["custom_id"], start_of(row["response"]["body"])[:64]
        print(f"{name!r:<17} ${row['vorq']['paid_usd']:<9} {text!r}")
