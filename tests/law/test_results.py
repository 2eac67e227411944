"""The law for reading and sealing results."""

import json
from base64 import b64decode, b64encode

from hypothesis import given
from hypothesis import strategies as st

from common import PROVIDER, PROVIDER_KEY
from law.outputs import JOB_ID, outputs
from law.twins import (
    Refusal,
    agree,
    agree_in_a_batch,
    agree_on_both_routes,
    hold,
    json_text,
    share,
)
from law.values import changed, json_texts, mostly, odd, texts, uints
from vorq_fast import _core

_KEYS = ["images", "video", "choices", "text", "units", "vorq", "usage", "enc", "ciphertext"]
_KEYS += ["output", "response", "error", "result_cid"]
clear = changed(outputs, _KEYS)


def _seal(output):
    boxed = _core.seal_box(PROVIDER, json_text(output) or b"not JSON")
    return {"enc": "vorq-sealed-v1", "ciphertext": b64encode(boxed).decode()}


_sealed = changed(mostly(clear, odd).map(_seal))
results = mostly(clear, _sealed, 2)
keys = st.sampled_from([PROVIDER_KEY, PROVIDER_KEY, PROVIDER_KEY, None, bytes(32)])
no_keys = mostly(st.none(), keys, 6)
_rates = mostly(uints(128), st.just(0))
job_ids = mostly(st.sampled_from([None, JOB_ID, JOB_ID[2:].upper(), "0x" + "cd" * 32]), odd, 9)


def cases(results, keys):
    return st.tuples(results, st.tuples(_rates, _rates, st.integers(0, 36)), keys, job_ids)


def check_reading(case):
    output, rates, key, job_id = case

    def read(side, output):
        return side.read_result(
            output, side.Rates.from_atomic(*rates), key and side.BoxKey(key), job_id
        )

    result = agree_on_both_routes(read, output)
    if not isinstance(result, Refusal) and result["type"] == "MediaResult":
        agree_on_both_routes(lambda side, output: read(side, output).bytes(), output)
    return result


def test_read_result():
    wanted = """TextResult MediaResult EmbeddingResult wrong_job key_required decrypt_failed
        bad_version invalid_field not_an_object not_sealed"""
    hold(check_reading, {cases(clear, no_keys): 1, cases(_sealed, keys): 0.5}, wanted)


@share(0.5)
@given(json_texts)
def test_a_result_with_any_text_in_it(text):
    agree(lambda side: side.read_result(b'{"text": %b}' % text, side.Rates("1", "2")))


@share(0.25)
@given(st.lists(st.tuples(results | odd, job_ids), max_size=4), keys, st.integers(1, 2))
def test_read_results_equals_read_result(items, key, threads):
    def call(side, name, output, job_id, **more):
        key_ = key and side.BoxKey(key)
        return getattr(side, name)(output, side.Rates("1", "2"), key_, job_id, **more)

    columns = [output for output, _ in items], [job_id for _, job_id in items]
    agree_in_a_batch(
        lambda side, **more: call(side, "read_results", *columns, threads=threads, **more),
        [agree(lambda side, item=item: call(side, "read_result", *item)) for item in items],
    )


@share(0.5)
@given(mostly(clear, odd), mostly(st.none() | texts, odd))
def test_seal_result_seals_the_same_bytes(output, custom_id):
    def inside(side):
        sealed = json.loads(side.seal_result(output, PROVIDER.public_key, JOB_ID, custom_id))
        return sealed["enc"], PROVIDER.decrypt(b64decode(sealed["ciphertext"]))

    agree(inside)
