"""`vorq-fast serve`: runs the gateway until it is stopped."""

import argparse
import asyncio
import ipaddress
import logging
import secrets
import socket
import sys
from contextlib import ExitStack, suppress
from typing import Any

import uvicorn

from .._core import WalletSigner, parse_usd
from .._store import StoreLocation
from ..errors import Code, Error
from ..exchange import Exchange
from ..gateway import Gateway
from ..gateway.app import DEFAULT_CAPACITY
from ..gateway.tenants import new_key
from .connection import add_exchange_options, connect
from .memory import rare_collections
from .options import add_shape_option
from .tenant import store_place
from .terminal import occupy_standard_descriptors
from .trial import add_sandbox_option, start_sandbox

_SANDBOX_ACCOUNT, _SANDBOX_BUDGET = "(sandbox)", "1000"
_LIMITS = {
    "max_body": "bytes in one request",
    "max_waiting": "requests that wait for their jobs",
    "max_waiting_each": "waiting requests of one tenant",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--store", type=store_place, help="a SQLite file or postgresql:// URL, for tenants and jobs"
    )
    add_exchange_options(parser)
    add_sandbox_option(parser)
    add("--host", default="127.0.0.1", help="the address to listen on (default %(default)s)")
    add("--port", type=_port, default=8000, help="0 takes a free one (default %(default)s)")
    add("--window", choices=("1h", "24h"), default="1h", help="for jobs (default %(default)s)")
    add("--markup-bps", type=int, default=0, metavar="N", help="on the true charge; 100 is 1%%")
    add("--top-up", metavar="USD", help="when the balance is short, deposit that and this much")
    add("--max-amount", default="10", metavar="USD", help="for one job (default %(default)s)")
    add("--claim-within", type=float, metavar="SECONDS", help="cancel a job unclaimed for so long")
    add_shape_option(parser)
    add("--poll", type=float, metavar="SECONDS", help="between looks at running jobs")
    for name, what in _LIMITS.items():
        option, default = "--" + name.replace("_", "-"), getattr(DEFAULT_CAPACITY, name)
        add(option, type=int, default=default, metavar="N", help=f"the most {what} ({default:,})")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError("must be from 0 to 65535")
    return int(text)


def run(args: argparse.Namespace) -> int:
    if not args.sandbox and (args.store is None or args.store.in_memory):
        reason = "must name a file or database, where tenants and open jobs are kept"
        raise Error(Code.INVALID_FIELD, reason, "--store")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    occupy_standard_descriptors()
    _allow_many_connections()
    options = {name: getattr(args, name) for name in ("max_amount", "top_up", "poll", "markup_bps")}
    family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(socket.create_server((args.host, args.port), family=family))
        if args.sandbox:
            exchange = _in_a_sandbox(args, stack, options)
        else:
            exchange = connect(args, args.store, **options)
        limits = {name: getattr(args, name) for name in _LIMITS}
        gateway = Gateway(
            exchange,
            window=args.window,
            claim_within=args.claim_within,
            shapes=dict(args.shape),
            **limits,
        )
        server = _Server(gateway)
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(_serve(server, exchange, listener, args.sandbox))
    return 0


def _in_a_sandbox(args: argparse.Namespace, stack: ExitStack, options: dict[str, Any]) -> Exchange:
    sandbox = start_sandbox(args, stack)
    if args.store:
        warning = "This store's tenants will pay for made-up answers, and open jobs stay held."
        print(warning, file=sys.stderr)
    options = options | {"top_up": args.top_up or "1000", "poll": args.poll or 0.05}
    store = args.store or StoreLocation(":memory:")
    return Exchange(WalletSigner.generate(), sandbox.url, store, sandbox.storage, **options)


class _Server(uvicorn.Server):
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        # A URL may hold anything, so there is no access log. Idle connections outlast a proxy's.
        settings = uvicorn.Config(
            gateway,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        super().__init__(settings)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.gateway.stop_waiting()
        await super().shutdown(sockets)


async def _serve(server: _Server, exchange: Exchange, listener: socket.socket, trial: bool) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"
    async with server.gateway as gateway:
        lines = [f"The gateway is at {url}"]
        if trial:
            lines += await _invitation(gateway, exchange, url)
        if not ipaddress.ip_address(host).is_loopback:
            print("Keys and prompts arrive in the clear: put TLS in front.", file=sys.stderr)
        print(*lines, sep="\n", flush=True)
        with rare_collections():
            await server.serve([listener])


async def _invitation(gateway: Gateway, exchange: Exchange, url: str) -> list[str]:
    """The key is never stored, so it cannot spend real money if the store is used again."""
    key, budget = new_key(), parse_usd(_SANDBOX_BUDGET)
    await asyncio.to_thread(exchange.ledger.credit, secrets.token_hex(), _SANDBOX_ACCOUNT, budget)
    gateway._door.let_in(key, _SANDBOX_ACCOUNT)
    call = 'model="chat-small", messages=[{"role": "user", "content": "Hello"}]'
    return [
        f"It runs on a sandbox, whose answers and money are made up. Its key is {key}\n",
        "from openai import OpenAI",
        f'client = OpenAI(base_url="{url}", api_key="{key}")',
        f"print(client.chat.completions.create({call}).choices[0].message.content)",
    ]


def _allow_many_connections() -> None:
    """Each waiting request is an open file, and the usual soft limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
