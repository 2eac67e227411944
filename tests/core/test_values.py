"""Python values as programs really hand them over: subclasses, generators and foreign objects."""

import codecs
import json
from collections import OrderedDict, UserDict, defaultdict, deque, namedtuple
from types import MappingProxyType

import pytest

import vorq_fast as vf
from common import ASK, BUILDER, CHAIN, CHAT, PROVIDER, RATES, WALLET, refused
from law.values import Boxed, Failing, Lazy, Unloaded
from vorq_fast import reference

SIDES = pytest.mark.parametrize("side", [vf, reference], ids=["core", "reference"])


def sealed(orders):
    return [each.input for each in vf.open_orders([one.body for one in orders], CHAIN, PROVIDER)]


def chat(prompt):
    return {"messages": [{"role": "user", "content": prompt}], "max_tokens": 9}


def test_a_generator_that_reuses_one_dict():
    def requests():
        request = chat("")
        for prompt in "abc":
            request["messages"][0]["content"] = prompt
            yield request

    assert sealed(BUILDER.build_many(requests(), ASK)) == [chat(prompt) for prompt in "abc"]


def test_a_generator_that_reuses_one_buffer():
    def requests():
        buffer = bytearray()
        for prompt in "abc":
            buffer[:] = json.dumps(chat(prompt)).encode()
            yield buffer

    assert sealed(BUILDER.build_many(requests(), ASK)) == [chat(prompt) for prompt in "abc"]


@SIDES
def test_results_from_a_generator_that_reuses_one_dict(side):
    def outputs():
        output = {"choices": [{"message": {}}]}
        for text in "abc":
            output["choices"][0]["message"]["content"] = text
            yield output

    results = side.read_results(outputs(), side.Rates("1", "2"))
    assert [result.text for result in results] == ["a", "b", "c"]


def test_a_generator_of_values_that_hold_themselves_or_repeat():
    cycle, repeated = {"input": []}, ["x" * 1000]
    cycle["input"].append(cycle)
    for _ in range(40):
        repeated = [repeated, repeated]
    errors = BUILDER.build_many(iter([cycle, {"input": repeated}]), ASK, return_exceptions=True)
    assert [(one.code, one.path) for one in errors] == [("cycle", "input[0]"), ("too_large", None)]


@SIDES
@pytest.mark.parametrize(
    "one",
    [CHAT, UserDict(CHAT), MappingProxyType(CHAT), "Hello", b"{}", memoryview(b"{}"), None, 7],
    ids=lambda one: type(one).__name__,
)
def test_one_item_where_a_batch_belongs(side, one):
    with refused("invalid_field", "outputs"):
        side.read_results(one, side.Rates("1", "2"))
    with refused("invalid_field", "requests") as caught:
        BUILDER.build_many(one, ASK)
    assert isinstance(caught.value, TypeError)


def test_any_other_collection_is_a_batch():
    for requests in (deque([CHAT]), {"id": CHAT}.values(), Lazy([CHAT]), map(dict, [CHAT])):
        assert sealed(BUILDER.build_many(requests, ASK)) == [CHAT]


class LoadsOnUse(list):
    def __iter__(self):
        self[:] = CHAT["messages"]
        return super().__iter__()


def moved():
    request = OrderedDict(CHAT)
    request.move_to_end("messages")
    return request


SUBCLASSED = {
    "OrderedDict": moved,
    "defaultdict": lambda: defaultdict(list, CHAT),
    "namedtuple": lambda: CHAT | {"stop": namedtuple("Stops", "one two")("a", "b")},
    "a form": lambda: Boxed(CHAT),
    "a lazy list": lambda: CHAT | {"messages": Lazy([Boxed(CHAT["messages"][0])])},
    "a list that loads": lambda: CHAT | {"messages": LoadsOnUse()},
}


@pytest.mark.parametrize("name", SUBCLASSED)
def test_a_subclass_is_signed_and_counted_as_json_dumps_writes_it(name):
    make = SUBCLASSED[name]
    expected = json.loads(json.dumps(make()))
    orders = [BUILDER.build(make(), ASK), *BUILDER.build_many([make()], ASK)]
    assert sealed(orders) == [expected] * 2
    assert vf.count_units(make()) == vf.count_units(expected) == reference.count_units(make())


class Repeating(dict):
    def items(self):
        return [("a", 1), ("a", 2)]


@SIDES
@pytest.mark.parametrize("doubtful", [Unloaded(), Failing(), Repeating(a=1)], ids=type)
def test_a_subclass_whose_contents_are_in_doubt(side, doubtful):
    with refused("invalid_type", "metadata") as caught:
        side.canonical_json({"metadata": doubtful})
    assert type(doubtful).__name__ in caught.value.reason


@pytest.mark.parametrize("exception", [KeyboardInterrupt, SystemExit, MemoryError])
def test_what_is_no_fault_of_a_subclass_is_raised_as_it_is(exception):
    class Interrupted(list):
        def __iter__(self):
            raise exception("as it was")

    with pytest.raises(exception, match="as it was"):
        BUILDER.build_many([CHAT | {"stop": Interrupted()}], ASK, return_exceptions=True)


def test_a_foreign_object_is_refused_with_its_type():
    openai = pytest.importorskip("openai")
    message = openai.types.chat.ChatCompletionMessage(role="assistant", content="my secret")
    cases = [
        (CHAT | {"messages": [*CHAT["messages"], message]}, "ChatCompletionMessage"),
        (CHAT | {"metadata": {"a b": 1, "c d": [message]}}, "ChatCompletionMessage"),
        (message, "ChatCompletionMessage"),
        (UserDict(CHAT), "collections.UserDict"),
        *((CHAT | {key: openai.omit}, "openai.Omit") for key in ("seed", "max_tokens", "n")),
        (Boxed(CHAT | {"tools": openai.omit}), "openai.Omit"),
    ]
    for request, name in cases:
        (listed,) = BUILDER.build_many([request], ASK, return_exceptions=True)
        with pytest.raises(vf.Error) as caught:
            BUILDER.build(request, ASK)
        for error in (listed, caught.value):
            assert name in error.reason and "secret" not in str(error)


@pytest.mark.parametrize(
    ("path", "call"),
    [
        ("ask", lambda wrong: BUILDER.build(CHAT, wrong)),
        ("network", lambda wrong: WALLET.sign_cancel(bytes(32), 1, wrong)),
        ("terms", lambda wrong: WALLET.sign_order(wrong, CHAIN)),
        ("key", lambda wrong: vf.read_result({"text": ""}, RATES, wrong)),
    ],
)
def test_a_wrong_type_where_one_of_ours_belongs(path, call):
    with refused("invalid_field", path) as caught:
        call("my secret")
    assert isinstance(caught.value, TypeError)
    assert caught.value.reason.endswith(", not str") and "secret" not in str(caught.value)


def test_a_replaced_strict_handler_is_never_called():
    calls = []

    def lenient(error):
        calls.append(error)
        return "?", error.end

    codecs.register_error("strict", lenient)
    try:
        with refused("lone_surrogate", "messages[0].content"):
            BUILDER.build(chat("cut \ud83c"), ASK)
        with refused("invalid_object_key"):
            vf.canonical_json({"cut \ud83c": 1})
        with refused("lone_surrogate"):
            vf.canonicalize('"cut \ud83c"')
        with refused("invalid_field", "custom_id"):
            BUILDER.build(CHAT, ASK, custom_id="cut \ud83c")
        assert not calls and codecs.lookup_error("strict") is lenient
    finally:
        codecs.register_error("strict", codecs.strict_errors)
