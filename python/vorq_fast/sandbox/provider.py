"""One provider's state: its switches, its keys, and where it is in its loop of polls and claims."""

from collections import deque
from dataclasses import dataclass, field
from math import inf

from .._core import BoxKey
from .catalogue import Model, box_key
from .pace import Pace
from .switches import ProviderSwitches


@dataclass
class Provider:
    """Times are on the book's clock. `leased` has the ids of the orders that it will claim next."""

    id: int
    switches: ProviderSwitches
    old_keys: list[BoxKey] = field(default_factory=list)
    leased: deque[str] = field(default_factory=deque)
    running: int = 0
    idle: bool = True  # Its last poll found nothing, so it polls after every rest.
    polled_at: float = -inf
    next_step_at: float = 0
    named_at: float = 0

    @property
    def box_key(self) -> BoxKey:
        return box_key(self.id, self.switches.key)

    def serves(self, model: Model) -> bool:
        return self.switches.media == (model.shape != "text")

    def is_live(self, now: float, pace: Pace) -> bool:
        """A poll is a provider's only heartbeat, so one that is busy claiming looks absent."""
        return (self.idle and not self.switches.gone) or now < self.polled_at + pace.liveness

    def change(self, switches: ProviderSwitches, now: float) -> None:
        if switches.key != self.switches.key:
            self.old_keys.append(self.box_key)
        if switches.gone and not self.switches.gone:
            self.polled_at = now if self.idle else self.polled_at
            self.leased.clear()
            self.idle = True
        if self.switches.gone:
            self.next_step_at = now
        self.switches = switches
