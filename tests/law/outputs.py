"""Strategies for the results that providers return, with well-formed counts."""

from operator import or_

from hypothesis import strategies as st

from law.values import mostly, texts, uints

JOB_ID = "0x" + "ab" * 32


def _object(optional=None, **members):
    return st.fixed_dictionaries(members, optional=optional or {})


def _few(items):
    return st.lists(items, max_size=3)


_tokens = uints(64)
_stamp = {"vorq": _object({"custom_id": texts}, job_id=st.just(JOB_ID))}
_part = _object(type=st.sampled_from(["output_text", "text", "refusal"]), text=texts)
_frame = dict.fromkeys(["width", "height"], st.integers(0, 4096))
_settled = _stamp | {"units": st.integers(-1, 2**21)}

_chats = _object(
    _stamp,
    choices=_few(_object(message=_object(content=st.none() | texts)) | _object(text=texts)),
    usage=_object(prompt_tokens=_tokens, completion_tokens=_tokens),
)
_responses = _object(
    _stamp,
    output=_few(_object(content=_few(_part))),
    usage=_object(input_tokens=_tokens, output_tokens=_tokens),
)
_images = _object(_settled, images=_few(_object(_frame, b64=st.just("AAEC"))))
_videos = _object(_settled, video=_object(_frame, b64=st.just("AA=="), duration_secs=uints(8)))
_embeddings = _object(
    _stamp,
    object=st.just("list"),
    data=_few(_object(embedding=st.just([0.5, -1.0]))),
    usage=_object(prompt_tokens=_tokens),
)
_wrappers = st.sampled_from(
    [{"response": {}}, {"response": None, "error": {}}, {"result_cid": None}, {"error": "gone"}]
)
_single = _chats | _responses | _images | _videos | _embeddings
outputs = mostly(_single, st.builds(or_, _single, _single) | _wrappers)
