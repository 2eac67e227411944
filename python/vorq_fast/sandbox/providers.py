"""The providers: who they are, what they ask, and which of them a client is offered."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from .._core import format_usd
from .book import Book
from .catalogue import MODELS, WINDOWS
from .wire import Json


class Offer(NamedTuple):
    provider: int
    rate_in: int
    rate_out: int


def offers(book: Book, model_id: int, sla_secs: int) -> list[Offer]:
    """Every ask for a model and window, cheapest first. Its provider may be offline."""
    if model_id not in MODELS or sla_secs not in WINDOWS.values():
        return []
    model, factor = MODELS[model_id], book.switches.price_factor
    rates = model.rates.rate_in, model.rates.rate_out
    asked = (
        Offer(provider.id, *(round(rate * provider.switches.price * factor) for rate in rates))
        for provider in book.providers.values()
        if provider.serves(model)
    )
    return sorted(asked, key=lambda offer: offer[1:])


def within(
    asked: list[Offer], ceilings: Sequence[int | None], providers: Container[int] | None
) -> list[Offer]:
    return [
        offer
        for offer in asked
        if (providers is None or offer.provider in providers)
        and all(
            most is None or rate <= most for rate, most in zip(offer[1:], ceilings, strict=True)
        )
    ]


def available(book: Book, asked: list[Offer]) -> list[Offer]:
    """The offers of live providers with a free slot. Of equals, the last one named comes last."""
    now, providers = book.now(), book.providers
    live = (
        offer
        for offer in asked
        if providers[offer.provider].is_live(now, book.pace) and free_slots(book, offer.provider)
    )
    return sorted(live, key=lambda offer: (offer[1:], providers[offer.provider].named_at))


def free_slots(book: Book, provider: int) -> int:
    return max(0, book.capacity(provider) - book.load[provider])


def show_rates(book: Book, offer: Offer) -> Json:
    cached = {"rate_in_cached": format_usd(offer.rate_in // 2)} if book.prepaid else {}
    rates = {"rate_in": format_usd(offer.rate_in), "rate_out": format_usd(offer.rate_out)}
    return {"provider_id": offer.provider, **rates, **cached}


def show_candidate(book: Book, offer: Offer) -> Json:
    key = book.providers[offer.provider].box_key
    return show_rates(book, offer) | {"box_key": "0x" + key.public_key}
