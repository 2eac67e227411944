"""`vorq-fast serve`: runs the gateway until it is stopped."""

import argparse
import asyncio
import ipaddress
import logging
import secrets
import socket
import sys
from contextlib import ExitStack, closing, suppress
from typing import Any

from .._core import WalletSigner, parse_usd
from .._store import Store, StoreLocation
from ..errors import Error
from ..exchange import Exchange
from ..gateway import Gateway
from ..gateway.app import DEFAULT_KEEP_DAYS, DEFAULT_LIMITS
from ..gateway.server import Server
from ..gateway.stored import refuse_other_wallets
from ..gateway.tenants import new_key
from .connection import add_exchange_options, connect
from .keyfile import load_signer
from .memory import rare_collections
from .options import add_placement_options, add_shape_option, placement_of
from .store import add_store_option, store_of
from .terminal import occupy_standard_descriptors
from .trial import add_sandbox_option, start_sandbox

_SANDBOX_ACCOUNT, _SANDBOX_BUDGET = "(sandbox)", "1000"
_EXCHANGE_OPTIONS = ("max_amount", "top_up", "poll", "markup_bps")
_GATEWAY_OPTIONS = ("window", "claim_within", "respell", "tries", "keep", *DEFAULT_LIMITS._fields)
_LIMITS = {
    "max_body": "bytes in one request",
    "max_waiting": "requests that wait for their jobs",
    "max_waiting_each": "waiting requests of one tenant, and open jobs",
}
# Kubernetes kills a process 30 s after SIGTERM, unless it is told otherwise.
_DRAIN_SECONDS = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_store_option(parser)
    add_exchange_options(parser)
    add_sandbox_option(parser)
    add("--host", default="127.0.0.1", help="the address to listen on (default %(default)s)")
    add("--port", type=_port, default=8000, help="0 takes a free one (default %(default)s)")
    add("--window", choices=("1h", "24h"), default="1h", help="for jobs (default %(default)s)")
    add("--markup-bps", type=int, default=0, metavar="N", help="on the true charge; 100 is 1%%")
    add("--top-up", metavar="USD", help="when the balance is short, deposit that and this much")
    add("--max-amount", default="10", metavar="USD", help="for one job (default %(default)s)")
    add("--claim-within", type=float, metavar="SECONDS", help="cancel a job unclaimed for so long")
    add("--tries", type=int, default=1, metavar="N", help="for a job that fails; each costs gas")
    add_placement_options(parser)
    add_shape_option(parser)
    keep = "for which a background job's result is kept (default %(default)s)"
    add("--keep", type=float, default=DEFAULT_KEEP_DAYS, metavar="DAYS", help=keep)
    drain = "for which waiting clients are still answered after SIGTERM (default %(default)s)"
    add("--drain", type=_seconds, default=_DRAIN_SECONDS, metavar="SECONDS", help=drain)
    add("--poll", type=float, metavar="SECONDS", help="between looks at running jobs")
    for name, what in _LIMITS.items():
        option, default = "--" + name.replace("_", "-"), getattr(DEFAULT_LIMITS, name)
        add(option, type=int, default=default, metavar="N", help=f"the most {what} ({default:,})")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 2 * 86400:
            return float(text)
    raise argparse.ArgumentTypeError("must be seconds, from 0 to two days")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError("must be from 0 to 65535")
    return int(text)


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("vorq_fast").setLevel(logging.INFO)
    occupy_standard_descriptors()
    _allow_many_connections()
    options = {name: getattr(args, name) for name in _EXCHANGE_OPTIONS} | placement_of(args)
    family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            exchange = (
                _in_a_sandbox(args, stack, options) if args.sandbox else _for_real(args, options)
            )
            settings = {name: getattr(args, name) for name in _GATEWAY_OPTIONS}
            gateway = Gateway(exchange, shapes=dict(args.shape), **settings)
            address = args.host, args.port
            listener = stack.enter_context(socket.create_server(address, family=family))
            server = Server(gateway, args.drain)
            with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
                runner.run(_serve(server, gateway, listener, args.sandbox))
        except Error as error:
            if error.path in (*options, *_GATEWAY_OPTIONS):
                option = "provider" if error.path == "providers" else error.path.replace("_", "-")
                raise error.replace(path="--" + option) from None
            raise
    return 0


def _for_real(args: argparse.Namespace, options: dict[str, Any]) -> Exchange:
    """Checks the store now, since the client opens it only once the exchange has answered."""
    location, signer = store_of(args, must_exist=False), load_signer(WalletSigner, args.key_file)
    exchange = connect(args, location, signer, **options)
    with closing(Store(location)) as store:
        store.read(lambda c: refuse_other_wallets(c, "owner", signer.address.lower()))
    return exchange


def _in_a_sandbox(args: argparse.Namespace, stack: ExitStack, options: dict[str, Any]) -> Exchange:
    sandbox = start_sandbox(args, stack)
    if args.store:
        warning = "This store's tenants will pay for made-up answers, and open jobs stay held."
        print(warning, file=sys.stderr)
    options = options | {"top_up": args.top_up or "1000", "poll": args.poll or 0.05}
    store = args.store or StoreLocation(":memory:")
    return Exchange(WalletSigner.generate(), sandbox.url, store, sandbox.storage, **options)


async def _serve(server: Server, gateway: Gateway, listener: socket.socket, trial: bool) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"

    def stop_if_failed(opening: "asyncio.Task[None]") -> None:
        server.should_exit |= not opening.cancelled() and opening.exception() is not None

    try:
        opening = await gateway.start()
        opening.add_done_callback(stop_if_failed)
        lines = [f"The gateway is at {url}"]
        if trial:
            await opening
            lines += await _invitation(gateway, url)
        if not ipaddress.ip_address(host).is_loopback:
            print("Keys and prompts arrive in the clear: put TLS in front.", file=sys.stderr)
        print(*lines, sep="\n", flush=True)
        with rare_collections():
            await server.serve([listener])
        if opening.done():
            opening.result()
    finally:
        await gateway.aclose()


async def _invitation(gateway: Gateway, url: str) -> list[str]:
    """The key is never stored, so it cannot spend real money if the store is used again."""
    key, budget, context = new_key(), parse_usd(_SANDBOX_BUDGET), gateway._context
    assert context is not None
    credit = context.exchange.ledger.credit
    await asyncio.to_thread(credit, secrets.token_hex(), _SANDBOX_ACCOUNT, budget)
    context.authenticator.allow(key, _SANDBOX_ACCOUNT)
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
