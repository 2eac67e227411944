"""Signers, networks and asks as plain data, so that the core and the reference each make theirs."""

from functools import cache
from typing import NamedTuple

from hypothesis import strategies as st

from common import CHAIN_BODY, ED25519_KEY, PREPAID_BODY, PROVIDER, WALLET_KEY, chain_body
from law.values import mostly, uints

NOW = 1_800_000_000

_OTHER_TOKEN = {**chain_body(2**40, "0x" + "ab" * 20, "Tökén"), "decimals": 18}
_NETWORKS = {
    "chain": lambda side: side.Network.from_wire(CHAIN_BODY),
    "prepaid": lambda side: side.Network.from_wire(PREPAID_BODY),
    "other token": lambda side: side.Network.from_wire(_OTHER_TOKEN, rules="0.2.0"),
    "private": lambda side: side.Network.private("gateway.example"),
    "private prepaid": lambda side: side.Network.private('the "näme"\n', "0.3.1", decimals=3),
}


@cache
def network(side, venue):
    return _NETWORKS[venue](side)


@cache
def signer(side, venue):
    return side.Ed25519Signer(ED25519_KEY) if "private" in venue else side.WalletSigner(WALLET_KEY)


class Market(NamedTuple):
    venue: str = "chain"
    rates: tuple[int, int] = (50_000, 400_000)
    fee_bps: int = 100
    gas_fee: str = "0.003"
    model_id: int = 3
    provider_id: int = 7
    sla: int = 86_400

    def network(self, side):
        return network(side, self.venue)

    def fees(self, side):
        return side.Fees(self.fee_bps, self.gas_fee)

    def ask(self, side):
        rates = side.Rates.from_atomic(*self.rates, self.network(side).decimals)
        return side.Ask(self.model_id, self.provider_id, PROVIDER.public_key, rates, self.sla)

    def builder(self, side, **options):
        parts = signer(side, self.venue), self.network(side), self.fees(side)
        return side.OrderBuilder(*parts, **options)


def _with_an_offered_window(market):
    return (
        market if "private" in market.venue else market._replace(sla=(86_400, 3600)[market.sla % 2])
    )


def _markets(rates):
    gas_fees = st.sampled_from(["0", "0.003", "1.50", "123456789"])
    ids, windows = uints(32), st.integers(1, 86_400)
    fee_bps = st.integers(0, 1000)
    drawn = st.builds(Market, venues, st.tuples(rates, rates), fee_bps, gas_fees, ids, ids, windows)
    return drawn.map(_with_an_offered_window)


venues = st.sampled_from(list(_NETWORKS))
_fair_rates = st.integers(0, 10**9)
fair_markets = _markets(_fair_rates)
markets = _markets(mostly(_fair_rates, uints(128)))
words = st.binary(min_size=32, max_size=32)

TERMS = {
    "c": words,
    **dict.fromkeys(["model_id", "sla_secs", "units_in", "units_out", "designated"], uints(32)),
    **dict.fromkeys(["rate_in", "rate_out"], uints(128)),
    "expires_at": uints(64),
}
terms = st.fixed_dictionaries(TERMS)
