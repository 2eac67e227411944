"""Reading results: exact costs, and content that survives whatever is wrong around it."""

import base64
import json

import nacl.public
import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, PROVIDER, RATES, WALLET, refused

JOB_ID = "0x" + "ab" * 32


def chat(text="Hello", **usage):
    usage = {"prompt_tokens": 7, "completion_tokens": 30, **usage}
    return {"choices": [{"message": {"content": text}}], "usage": usage}


def both_routes(output):
    result = vf.read_result(output, RATES)
    assert result == vf.read_result(json.dumps(output).encode(), RATES)
    return result


def test_a_chat_completion():
    result = both_routes(chat(completion_tokens="30"))
    assert (result.text, result.input_tokens, result.output_tokens) == ("Hello", 7, 30)
    assert (result.cost, result.cost_usd) == ("12.35", "0.00001235")


@pytest.mark.parametrize("nothing", [None, [], "", False])
def test_empty_media_leaves_the_text_readable(nothing):
    result = both_routes({**chat(), "images": nothing, "video": nothing})
    assert (result.text, result.cost) == ("Hello", "12.35")
    assert both_routes({"text": "Hello", "choices": nothing, "images": nothing}).text == "Hello"
    clip = {"width": 2, "height": 2, "duration_secs": 2}
    result = both_routes({"images": nothing, "video": clip})
    assert (result.frames, result.units) == ([clip], 8)


@pytest.mark.parametrize("key", [None, WALLET.result_key])
def test_what_holds_or_names_a_result_is_no_empty_result(key):
    line = {"custom_id": "a", "response": {"status_code": 200, "body": chat()}, "error": None}
    for output, path, cause in [
        (line, "response", "a line of a batch's output"),
        ({**line, "response": None, "error": {"code": "expired"}}, "response", "batch"),
        ({"object": "job", "result_cid": "bafk"}, "result_cid", "a job's row"),
        ({"error": {"message": "not found"}}, "error", "an error message"),
    ]:
        with refused("invalid_field", path) as caught:
            vf.read_result(output, RATES, key)
        assert cause in str(caught.value)


def test_a_count_at_a_rate_of_zero_is_not_needed():
    output = chat(prompt_tokens=None)
    assert vf.read_result(output, vf.Rates("0", "0.40")).cost == "12"
    assert vf.read_result(output, RATES).cost is None


def test_a_legacy_completion_and_either_spelling_of_usage():
    result = both_routes({"choices": [{"text": "Hi"}], "usage": {"output_tokens": 3}})
    assert (result.text, result.output_tokens) == ("Hi", 3)
    assert both_routes({"text": "Hi", "usage": chat()["usage"]}).cost == "12.35"


def test_a_reader_with_a_key_takes_nothing_in_the_clear():
    for forged in ({"text": "forged"}, {"text": "forged", "vorq": {"job_id": JOB_ID}}):
        with refused("not_sealed", "enc"):
            vf.read_result(forged, RATES, WALLET.result_key, JOB_ID)
        [error] = vf.read_results([json.dumps(forged)], RATES, WALLET.result_key)
        assert (error.code, error.kind) == ("not_sealed", "peer")


@pytest.mark.parametrize("stamp", [None, {}, {"job_id": None}, {"job_id": "not-this-job"}])
def test_a_sealed_result_must_name_the_job_that_is_asked_for(stamp):
    box = nacl.public.SealedBox(nacl.public.PublicKey(bytes.fromhex(PROVIDER.public_key)))
    boxed = box.encrypt(json.dumps({"text": "old", "vorq": stamp}).encode())
    sealed = {"enc": "vorq-sealed-v1", "ciphertext": base64.b64encode(boxed).decode()}
    assert vf.read_result(sealed, RATES, PROVIDER).job_id is None
    with refused("wrong_job", "vorq.job_id"):
        vf.read_result(sealed, RATES, PROVIDER, JOB_ID)


def test_a_responses_object_and_plain_text():
    parts = [{"type": "output_text", "text": "a"}, {"type": "refusal", "text": "no"}]
    output = [{"content": None}, {"content": parts}, {"content": [{"type": "text", "text": "b"}]}]
    usage = {"input_tokens": 20, "output_tokens": 0}
    result = both_routes({"output": output, "text": {"format": "text"}, "usage": usage})
    assert (result.text, result.cost) == ("ab", "1")
    assert both_routes({"text": "plain"}).text == "plain"


@pytest.mark.parametrize(
    ("output", "units"),
    [
        ({"images": [{"width": 512, "height": 0}, {}]}, 512 * 1024 + 1024**2),
        ({"images": [{"width": 10, "height": 10}], "units": 60}, 60),
        ({"images": [{"width": 10, "height": 10}], "units": 101}, 100),
        ({"images": [{"width": -10}]}, None),
        ({"video": {"width": 10, "height": 10, "duration_secs": 5}}, 500),
        ({"video": {"width": 10, "height": 10, "duration_secs": 5.96}}, 500),
        ({"video": {"width": 10, "height": 10}}, None),
    ],
)
def test_delivered_media_units(output, units):
    result = both_routes(output)
    assert (type(result), result.units) == (vf.MediaResult, units)
    assert result.cost == (units and vf.format_usd(units * 400_000))
    assert result.frames == output.get("images", [output.get("video")])


def test_the_files_in_a_media_result():
    assert both_routes({"images": [{"b64": "aGk="}]}).bytes() == [b"hi"]
    with refused("invalid_field", "frames[1].b64"):
        both_routes({"images": [{"b64": "aGk="}, {}]}).bytes()


def test_embeddings():
    data = [{"embedding": [0.5, -1.0]}]
    result = both_routes({"object": "list", "data": data, "usage": {"prompt_tokens": 8}})
    assert (type(result), result.embeddings, result.cost) == (vf.EmbeddingResult, data, "0.4")


@pytest.mark.parametrize("count", [None, -5, "many", 1.5, True, [], 10**30])
def test_a_bad_count_costs_only_the_cost(count):
    result = both_routes(chat(completion_tokens=count))
    assert (result.text, result.cost, result.cost_usd) == ("Hello", None, None)


def test_an_answer_cut_in_an_emoji_or_with_infinite_logprobs_stays_readable():
    result = both_routes({**chat("cut \ud83c"), "logprobs": [float("-inf")]})
    assert (result.text, result.cost) == ("cut \ud83c", "12.35")


def test_a_worker_seals_a_result_that_only_its_client_opens():
    order = BUILDER.build(CHAT, ASK, custom_id="row-1")
    sealed = vf.open_order(order.body, CHAIN, PROVIDER).seal_result({**chat(), "vorq": "stale"})
    result = vf.read_result(sealed, RATES, WALLET.result_key, order.job_id.upper())
    assert (result.text, result.job_id, result.custom_id) == ("Hello", order.job_id, "row-1")
    with refused("wrong_job", "vorq.job_id"):
        vf.read_result(sealed, RATES, WALLET.result_key, JOB_ID)
    with refused("key_required", "key"):
        vf.read_result(sealed, RATES)
    with refused("decrypt_failed", "ciphertext"):
        vf.read_result(sealed, RATES, PROVIDER)


def test_sealed_results_are_libsodiums_boxes():
    key = nacl.public.PrivateKey.generate()
    sealed = json.loads(vf.seal_result({}, bytes(key.public_key), JOB_ID))
    opened = nacl.public.SealedBox(key).decrypt(base64.b64decode(sealed["ciphertext"]))
    assert json.loads(opened) == {"vorq": {"job_id": JOB_ID}}
    box = nacl.public.SealedBox(key.public_key).encrypt(b'{"text": "hi"}')
    sealed["ciphertext"] = base64.b64encode(box).decode()
    assert vf.read_result(sealed, RATES, vf.BoxKey(bytes(key))).text == "hi"


def test_one_bad_result_among_ten_costs_only_itself():
    outputs = [chat(f"n{i}") for i in range(10)]
    outputs[2]["usage"] = None
    sealed = [vf.seal_result(output, WALLET.result_key, JOB_ID) for output in outputs]
    results = vf.read_results(sealed, RATES, WALLET.result_key, JOB_ID)
    assert [result.text for result in results] == [f"n{i}" for i in range(10)]
    assert [result.cost is None for result in results] == [i == 2 for i in range(10)]
    sealed[5] = vf.seal_result(outputs[5], PROVIDER, JOB_ID)
    again = vf.read_results(sealed, [RATES] * 10, WALLET.result_key)
    assert again.pop(5).code == "decrypt_failed"
    assert again == results[:5] + results[6:]
