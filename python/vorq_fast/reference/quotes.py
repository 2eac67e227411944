"""What needs no key: respelling a request, counting it and quoting it."""

import json
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

from .batch import read_instance
from .lines import BatchLine
from .money import Fees, Quote, Tariff, order_cap
from .network import Ask, Network
from .parsing import load_request
from .respelling import count_and_write
from .respelling.edits import inside
from .respelling.vocabulary import READ
from .units import Hints, Shape, Units
from .values import Json

Request: TypeAlias = Json | BatchLine


def respell(
    request: Request, network: Network, units_out: int | None = None, expect: Shape | None = None
) -> bytes:
    """The JSON that an order for the request would seal."""
    return _read(request, network, units_out, expect, True)[1]


def measure(
    request: Request,
    network: Network,
    units_out: int | None = None,
    expect: Shape | None = None,
    *,
    respell: bool = True,
) -> Units:
    """The units that an order for the request would declare. Unlike `count_units`, it respells."""
    return _read(request, network, units_out, expect, respell)[0]


def dropped_keys(
    request: Request,
    network: Network,
    units_out: int | None = None,
    expect: Shape | None = None,
    *,
    respell: bool = True,
) -> list[str]:
    """The keys that an order would seal and a provider would drop, unless set to read them."""
    units, written = _read(request, network, units_out, expect, respell)
    if units.shape != "text" or network.name is not None:
        return []
    read = READ if units.units_out else ("input", "dimensions", "encoding_format")
    return [
        key for key, held in json.loads(written).items() if held is not None and key not in read
    ]


def quote(
    request: Request,
    ask: Ask,
    network: Network,
    fees: Fees,
    units_out: int | None = None,
    expect: Shape | None = None,
    *,
    respell: bool = True,
) -> Quote:
    """The worst case of a request. It refuses every request that building refuses."""
    read_instance(ask, "ask", Ask)
    decimals = read_instance(network, "network", Network).decimals
    tariff = Tariff.of(read_instance(fees, "fees", Fees), decimals)
    units, cap, _ = price(request, ask, network, Hints.read(units_out, expect), respell)
    return Quote(units, cap, tariff.fee(cap), tariff.gas_fee)


def price(
    request: Request, ask: Ask, network: Network, hints: Hints, respell: bool
) -> tuple[Units, int, bytes]:
    """A request's units, its cap, and its JSON."""
    if isinstance(request, BatchLine):
        request.check(ask)
    value, hints = _unpack(request, hints)
    with placed(request):
        network._require_ask(ask)
        network.window(ask.sla_secs)
        hints = hints._replace(expect=hints.expect or ask.shape)
        units, written = count_and_write(value, network, hints, respell)
        return units, order_cap(ask.rates.cap(units)), written


def placed(request: Request) -> AbstractContextManager[None]:
    """Makes the path of a refusal start at what the caller gave."""
    return inside("body") if isinstance(request, BatchLine) else nullcontext()


def _read(
    request: Request, network: Network, units_out: object, expect: object, respell: bool
) -> tuple[Units, bytes]:
    read_instance(network, "network", Network)
    value, hints = _unpack(request, Hints.read(units_out, expect))
    with placed(request):
        return count_and_write(value, network, hints, respell)


def _unpack(request: Request, hints: Hints) -> tuple[object, Hints]:
    """A request's value, and the caller's hints with a line's where the caller gave none."""
    if not isinstance(request, BatchLine):
        return load_request(request), hints
    units_out = request.units_out if hints.units_out is None else hints.units_out
    return load_request(request.ordered), Hints(units_out, hints.expect or request.expect)
