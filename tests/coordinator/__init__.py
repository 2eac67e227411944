"""The tests' own coordinator, with its chain, providers and storage gateway, in both eras.

It follows the coordinator's public source, checks orders with the SDK's primitives, and uses
nothing of vorq_fast. `node.transport` serves httpx, and `with Coordinator() as node` also serves
loopback sockets.
"""

from .jobs import Job, chat_reply
from .market import ASKS, KEYS, MODELS
from .node import BASE_URL, GATEWAY, Coordinator
from .wire import REGISTRIES, Dropped, Reply, chain_of, error, reply

__all__ = [
    "ASKS",
    "BASE_URL",
    "GATEWAY",
    "KEYS",
    "MODELS",
    "REGISTRIES",
    "Coordinator",
    "Dropped",
    "Job",
    "Reply",
    "chain_of",
    "chat_reply",
    "error",
    "reply",
]
