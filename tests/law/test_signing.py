"""The law for keys, networks, asks and every signature of both schemes."""

from hypothesis import given
from hypothesis import strategies as st

import vorq_fast as vf
from common import CHAIN_BODY, PREPAID_BODY, PROVIDER, chain_body
from law import jobs
from law.market import network, signer, terms, venues, words
from law.twins import agree, agree_on_both_routes, hold, share
from law.values import changed, mostly, odd, texts, uints
from vorq_fast.reference.primitives import SECP256K1_ORDER

_edges = [0, 1, SECP256K1_ORDER - 1, SECP256K1_ORDER, 2**256 - 1]
_secrets = mostly(words, st.sampled_from([edge.to_bytes(32) for edge in _edges]))
_spellings = ["{}", "0x{}", "0X{}", " 0x{}\r\n", "\x0b{}", "\xa0{}", '"{}"', "{}0", "0x0x{}"]
_hexed = st.builds(lambda key, form: form.format(key.hex()), _secrets, st.sampled_from(_spellings))
keys = mostly(_secrets | _hexed, st.binary(min_size=31, max_size=33) | odd)


@share(0.5)
@given(st.sampled_from(["WalletSigner", "Ed25519Signer", "BoxKey"]), keys)
def test_a_key_gives_its_address_and_result_key(kind, key):
    agree(lambda side: getattr(side, kind)(key))


@share(0.3)
@given(words, venues, st.lists(terms, max_size=3), st.sampled_from([1, 2]))
def test_order_signatures_singly_and_in_a_batch(key, venue, batch, threads):
    def sign(side):
        own, where = type(signer(side, venue))(key), network(side, venue)
        made = [side.Terms(**terms) for terms in batch]
        singles = [own.sign_order(terms, where) for terms in made]
        assert own.sign_orders(made, where, threads) == singles
        return singles, [terms.job_id(own.address) for terms in made]

    agree(sign)


@share(0.5)
@given(changed(terms, ["c"]).filter(lambda terms: len(terms) == 9), venues, venues)
def test_odd_terms_and_a_signer_on_any_network(terms, signers, venue):
    agree(lambda side: signer(side, signers).sign_order(side.Terms(**terms), network(side, venue)))


_word, _time = mostly(words | words.map(bytes.hex), odd, 9), mostly(uints(64), odd, 9)
_CALLS = {
    "sign_payment": (_word, mostly(uints(257), odd, 9), _time),
    "sign_cancel": (_word, _time),
    "sign_deposit": (mostly(uints(257), odd, 9), _time, _word),
    "sign_withdrawal": (mostly(uints(129), odd, 9), _time),
}


@given(st.one_of(st.tuples(st.just(name), *parts) for name, parts in _CALLS.items()), venues)
def test_a_wallets_other_signatures(call, venue):
    name, *arguments = call
    agree(lambda side: getattr(signer(side, "chain"), name)(*arguments, network(side, venue)))


@share(0.3)
@given(mostly(texts, odd), _time)
def test_a_login(nonce, chain_id):
    agree(lambda side: signer(side, "chain").sign_login(nonce, chain_id))


_starts = st.sampled_from([b"", b"", b"vorq-fast order v", b"vorq-fast order v1"])


@share(0.5)
@given(words, st.tuples(_starts, st.binary()).map(b"".join), st.integers(0, 96 * 8 - 1))
def test_plain_ed25519_messages(key, message, bit):
    signature = agree(lambda side: side.Ed25519Signer(key).sign(message))
    if isinstance(signature, bytes):
        good = vf.Ed25519Signer(key).public_key + signature
        bad = (int.from_bytes(good) ^ 1 << bit).to_bytes(96)
        assert agree(lambda side: side.verify_ed25519(good[:32], message, good[32:])) is None
        refusal = agree(lambda side: side.verify_ed25519(bad[:32], message, bad[32:]))
        assert refusal.code == "invalid_signature"


_OTHERS = [chain_body(1), chain_body(8453, "0xF7a0b0444d069aEB58091Ff846b64a11C9e7BcdA")]
chains = st.tuples(
    changed(st.sampled_from([CHAIN_BODY, PREPAID_BODY, *_OTHERS])),
    mostly(st.none() | jobs.rules, odd, 9),
)


def check_chain(case):
    body, rules = case
    return agree_on_both_routes(lambda side, body: side.Network.from_wire(body, rules), body)


def test_a_chain_body():
    wanted = "Network invalid_field unknown_registry superseded_registry wrong_network"
    hold(check_chain, {chains: 1}, wanted)


@share(0.3)
@given(texts | odd, mostly(jobs.rules, odd), mostly(st.integers(0, 37), odd))
def test_a_private_network(name, rules, decimals):
    agree(lambda side: side.Network.private(name, rules, decimals))


_numbers = st.integers(0, 30) | st.sampled_from([1440, 1441, 86_400, 86_401, "007", "", "1.5"])
_windows = st.builds("{}{}".format, _numbers, st.sampled_from([*"hmsHMSdſ ", ""]))


@given(
    mostly(uints(33), odd, 9),
    mostly(st.just(PROVIDER.public_key), keys),
    _windows | _numbers | st.sampled_from(["async", "BATCH"]) | odd,
)
def test_an_ask(model_id, box_key, sla):
    agree(lambda side: side.Ask(model_id, 7, box_key, side.Rates("1", "2"), sla))
