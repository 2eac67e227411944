"""Writes a small model's replies, each with the tokens that it generated, as a log for `audit`."""

import itertools
import json

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_TOKENS = 256
TASKS = (
    "Explain {} in a paragraph.",
    "Write a short story about {}.",
    "List five facts about {}.",
    "Write a Python function about {}.",
    "Erkläre auf Deutsch: {}.",
    "请用中文介绍 {}。",
)
TOPICS = (
    *("tides", "sorting", "bread", "railways", "prime numbers"),
    *("volcanoes", "chess", "calendars", "bees", "interest rates"),
)


def main() -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    chats = [
        [{"role": "user", "content": task.format(topic)}]
        for topic, task in itertools.product(TOPICS, TASKS)
    ]
    prompts = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
    )
    # With no top_k, as most servers sample, a model can spell a word in unusual tokens.
    for temperature in (0.7, 1.0):
        rows = model.generate(
            **prompts, do_sample=True, temperature=temperature, top_k=0, max_new_tokens=MOST_TOKENS
        )
        for ids in rows[:, prompts["input_ids"].shape[1] :].tolist():
            if tokenizer.eos_token_id in ids:
                ids = ids[: ids.index(tokenizer.eos_token_id) + 1]
            line = {
                "worker": f"temperature {temperature}",
                "model": "SmolLM2",
                "reply": tokenizer.decode(ids, skip_special_tokens=True),
                "requested": MOST_TOKENS,
                "reported": len(ids),
            }
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
