"""Unit counts with known answers, and the requests that are refused rather than guessed at."""

import json

import pytest

import vorq_fast as vf
from common import refused


def asset(width=640, height=480, **more):
    return {"b64": "AAAA", "media_type": "image/png", "width": width, "height": height, **more}


AUDIO = {"b64": "AAAA", "media_type": "audio/wav"}


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({}, ("text", 1, 4096)),
        ("hello", ("text", 4, 4096)),
        ({"max_tokens": "512", "max_output_tokens": 512.0}, ("text", 11, 512)),
        ({"height": 7, "reference_images": [], "image": "a link"}, ("text", 12, 4096)),
        ({"width": 512, "num_images": 3}, ("image", 0, 512 * 1024 * 3)),
        ({"resolution": "480p", "aspect_ratio": "adaptive"}, ("image", 0, 854 * 480)),
        ({"resolution": "720p", "image": asset()}, ("image", 640 * 480, 1112 * 832)),
        ({"resolution": "720p", "image": asset(100, 900)}, ("image", 90_000, 720 * 1280)),
        ({"reference_audios": (AUDIO,)}, ("image", 0, 1024 * 1024)),
        ({"duration": "auto", "resolution": "720p"}, ("video", 0, 1280 * 720 * 15)),
        ({"duration": 0.9, "video": asset(duration_secs=3)}, ("video", 921_600, 5 * 1024**2)),
        ({"duration": 9, "duration_secs": 7.9}, ("video", 0, 7 * 1024**2)),
    ],
)
def test_known_counts(request_, expected):
    assert vf.count_units(request_) == vf.Units(*expected)


@pytest.mark.parametrize(
    ("request_", "code", "path"),
    [
        ({"max_tokens": 0}, "invalid_field", "max_tokens"),
        ({"width": True}, "invalid_field", "width"),
        ({"max_tokens": 2**32}, "units_overflow", "max_tokens"),
        ({"width": 65536, "height": 65536}, "units_overflow", "units_out"),
        ({"max_tokens": 1, "max_output_tokens": 2}, "ambiguous_request", "max_tokens"),
        ({"messages": [], "duration": None}, "ambiguous_request", "duration"),
        ({"width": 512, "max_tokens": None}, "ambiguous_request", "max_tokens"),
        ({"resolution": "4k", "height": None}, "ambiguous_request", "resolution"),
        ({"max_tokens": 9, "reasoning_max_tokens": 9}, "reasoning_budget", "reasoning_max_tokens"),
        ({"resolution": "8k"}, "invalid_field", "resolution"),
        ({"duration": "7.5"}, "invalid_field", "duration"),
        ({"video": asset()}, "invalid_field", "video.duration_secs"),
        ({"video": asset(duration_secs=61)}, "reference_limit", "video.duration_secs"),
        ({"reference_images": [asset(), 1]}, "invalid_field", "reference_images[1]"),
        ({"reference_images": [asset()] * 10}, "reference_limit", "reference_images"),
        ({"image": asset(3841, 2160)}, "reference_limit", "image"),
        ([], "not_an_object", None),
    ],
)
def test_refusals_on_both_routes(request_, code, path):
    for given in (request_, json.dumps(request_).encode()):
        with refused(code, path):
            vf.count_units(given)


def test_expect_names_the_key_that_decided_and_confirms_a_null_one():
    with refused("wrong_shape", "duration"):
        vf.count_units({"messages": [], "duration": 5}, expect="text")
    assert vf.count_units({"duration": None}, expect="video").units_out == 5 * 1024**2


def test_an_override_leaves_the_input_alone_and_reads_no_output_field():
    assert vf.count_units({"max_tokens": -1}, units_out=0) == vf.Units("text", 4, 0)


def test_the_newer_rules_count_bytes_and_images():
    request = {"type": "input_image", "input": [{"type": "image_url"}] * 63}
    size = len(vf.canonical_json(request))
    assert vf.count_units(request, rules="0.3.1").units_in == size + 64 * 32768
    with refused("too_many_images"):
        vf.count_units({**request, "more": {"type": "image_url"}}, rules="0.3.1")
    with refused("unsupported_part", "input[0].type"):
        vf.count_units({"input": [{"type": "file"}]}, rules="0.3.1")


def test_audio_has_a_size_limit():
    assert vf.count_units({"reference_audios": [{**AUDIO, "b64": "A" * 20_971_521}]}).units_in == 0
    with refused("reference_limit", "reference_audios[0].b64"):
        vf.count_units({"reference_audios": [{**AUDIO, "b64": "A" * 20_971_522}]})
