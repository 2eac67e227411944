"""What the parts of an open client share."""

from typing import NamedTuple

from .._protocol import Coordinator, Era
from .health import Health
from .ordering import OrderMaker
from .providers import Providers
from .survey import Surveyor
from .wallet import WalletStore


class Services(NamedTuple):
    """`top_up` is atomic. `poll` and `send_ahead` are as `Exchange` takes them."""

    coordinator: Coordinator
    era: Era
    wallet: WalletStore
    maker: OrderMaker
    providers: Providers
    surveyor: Surveyor
    health: Health
    top_up: int | None
    poll: float | None
    send_ahead: bool
