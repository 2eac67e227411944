"""Strategies for requests of every shape: honest ones, and ones a few changes away from them."""

from hypothesis import strategies as st

from law.values import changed, mostly, odd, texts, unwritable, writable
from references import asset

CEILINGS = ["max_output_tokens", "max_tokens", "max_completion_tokens"]
_COUNTED_KEYS = [
    *CEILINGS,
    *["duration", "duration_secs", "num_images", "width", "height", "resolution", "aspect_ratio"],
    *["image", "video", "reference_images", "reference_audios", "reasoning_max_tokens"],
]


def _counts(most):
    numbers = st.integers(1, most)
    return mostly(numbers, numbers.map(str) | numbers.map(float))


_kinds = st.sampled_from(["text", "image_url", "input_image"])
_parts = st.lists(st.fixed_dictionaries({"type": _kinds, "image_url": texts}), max_size=2)
_message = st.fixed_dictionaries({"role": st.just("user"), "content": texts | _parts})
chats = st.builds(
    lambda request, ceilings, tokens: request | dict.fromkeys(ceilings, tokens),
    st.fixed_dictionaries(
        {"messages": st.lists(_message, min_size=1, max_size=2)}, optional={"extra": writable}
    ),
    st.lists(st.sampled_from(CEILINGS), max_size=2),
    _counts(100_000),
)

_sides = st.integers(1, 2880) | st.sampled_from([720, 1080, 1280, 1920, 2160])
_audio = st.fixed_dictionaries({"b64": st.just("AA=="), "media_type": st.just("audio/wav")})
_still = st.builds(
    lambda width, height, more: asset(width, height) | more,
    _sides,
    _sides,
    st.fixed_dictionaries({}, optional={"duration_secs": st.integers(1, 60)}),
)
_clip = st.builds(asset, _sides, _sides, st.integers(1, 60))


def _repeated(asset, most):
    return st.builds(lambda one, times: [one] * times, asset, st.integers(0, most))


_ASSETS = {
    "image": _still,
    "end_image": _still,
    "video": _clip,
    "reference_images": _repeated(_still, 9),
    "reference_videos": _repeated(_clip, 3),
    "reference_audios": _repeated(_audio, 3),
}
_assets = st.lists(st.sampled_from(list(_ASSETS)), max_size=4).flatmap(
    lambda keys: st.fixed_dictionaries({key: _ASSETS[key] for key in keys})
)
_ASPECTS = ["auto", "adaptive", "21:9", "16:9", "4:3", "1:1", "3:4", "9:16"]
_frames = st.fixed_dictionaries(
    {"resolution": st.sampled_from(["480p", "720p", "1080p", "4k"])},
    optional={"aspect_ratio": st.sampled_from(_ASPECTS)},
) | st.fixed_dictionaries({"width": _counts(4096)}, optional={"height": _counts(4096)})
_seconds = _counts(120) | st.floats(-2, 120) | st.sampled_from(["auto", "", 0])


def _media(amounts):
    parts = st.tuples(st.just({"prompt": "a lighthouse"}), _frames, _assets, amounts)
    return parts.map(lambda parts: {key: held for part in parts for key, held in part.items()})


images = _media(st.fixed_dictionaries({}, optional={"num_images": _counts(8)}))
videos = _media(
    st.dictionaries(st.sampled_from(["duration", "duration_secs"]), _seconds, min_size=1)
)
honest = chats | images | videos

_UNPRICED = ["input_audio", "audio_url", "video_url", "input_video", "file", "input_file"]
_SQUARE = {"b64": "AA==", "media_type": "x/y", "width": 2880, "height": 2880, "duration_secs": 1}
EDGES = [
    st.builds(
        lambda kinds, times: {"input": [{"type": kind} for kind in kinds] * times},
        st.sampled_from([["image_url"], ["input_image"], ["image_url", "input_image"]]),
        st.sampled_from([32, 33, 64, 65]),
    ),
    st.sampled_from([{"input": [{"content": [{"type": kind}]}]} for kind in _UNPRICED]),
    st.fixed_dictionaries({"max_tokens": _counts(9), "reasoning_max_tokens": st.integers(-1, 9)}),
    st.builds(
        lambda stills, clips, past: {
            "image": _SQUARE | past,
            "reference_images": [_SQUARE] * stills,
            "reference_videos": [_SQUARE] * clips,
        },
        st.sampled_from([8, 9, 10]),
        st.sampled_from([2, 3, 4]),
        st.sampled_from([{}, {}, {"width": 2881}, {"duration_secs": 60}, {"duration_secs": 61}]),
    ),
    st.fixed_dictionaries(
        dict.fromkeys(["width", "height"], st.sampled_from([65_535, 65_536, 65_537]))
    ),
    st.builds(lambda request, bad: request | {"extra": bad}, honest, unwritable),
    st.dictionaries(st.sampled_from(_COUNTED_KEYS), st.none() | odd, min_size=1, max_size=3),
    texts | odd,
]
requests = mostly(changed(honest, _COUNTED_KEYS), st.one_of(EDGES))

shapes = st.sampled_from(["text", "image", "video"])
rules = st.sampled_from(["0.2.0", "0.3.1"])
hints = mostly(
    st.just({}),
    st.fixed_dictionaries(
        {},
        optional={"units_out": mostly(st.integers(0, 5000), odd), "expect": mostly(shapes, odd)},
    ),
    2,
)
