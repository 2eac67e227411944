"""`vorq-fast sign`: turns a batch file into files of signed orders."""

import argparse
import io
import os
import stat
import sys
from contextlib import suppress
from typing import Any, BinaryIO, cast

from .._core import Ed25519Signer, Signer, WalletSigner
from ..batch import MAX_BYTES, MAX_LINES, Summary, sign_file
from ..errors import Code, Error
from .batches import add_options, counted, load_market, reporting, show, source
from .keyfile import add_key_option, load_signer
from .messages import without_keys
from .options import add_respell_option
from .terminal import work_stands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The key is read from --key-file, or else from VORQ_WALLET_KEY "
        "(on a private network, VORQ_ED25519_KEY)."
    )
    parser.add_argument("file", metavar="FILE", help="request lines, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="where the orders go, in parts if they must (default: -, standard output)",
    )
    add_options(parser)
    add_respell_option(parser)
    add_key_option(parser)
    parser.add_argument(
        "--manifest", metavar="FILE", help="(default: NAME.manifest.jsonl for -o NAME.jsonl)"
    )
    parser.add_argument(
        "--set-aside", metavar="FILE", help="copy bad lines to this file, and sign the rest"
    )
    parser.add_argument(
        "--force", action="store_true", help="replace the output files of an earlier run"
    )


def run(args: argparse.Namespace) -> int:
    if "-" in (args.manifest, args.set_aside):
        raise Error(Code.INVALID_OUTPUT, "only the orders can go to standard output")
    market = load_market(args.market)
    signer: Signer
    if market.network.name is None:
        signer = load_signer(WalletSigner, args.key_file)
    else:
        signer = load_signer(Ed25519Signer, args.key_file)
    advice = ", so nothing was written" + (
        "" if args.set_aside else " (--set-aside FILE signs the rest)"
    )
    stdout = _StandardOutput()
    try:
        with reporting(args, [args.file], advice) as options:
            summary = sign_file(
                source(args.file),
                cast(BinaryIO, stdout) if args.output == "-" else args.output,
                market,
                signer,
                manifest=args.manifest,
                set_aside=args.set_aside,
                overwrite=args.force,
                protect=filter(None, [args.market, args.key_file]),
                **options,
            )
    except BaseException as error:
        stdout.take_back()
        if isinstance(error, Error) and error.code == Code.OUTPUT_EXISTS:
            raise error.replace(reason=f"{error.reason} (--force replaces it)") from None
        raise
    with work_stands():
        _report(summary, signer, args.json, stdout.size)
    return 0


def _report(summary: Summary, signer: Signer, as_json: bool, streamed: int) -> None:
    files = [str(path) for path in summary.files]
    manifest, set_aside = (path and str(path) for path in (summary.manifest, summary.set_aside))
    closing = [f"Signed {counted(summary.total.orders, 'order')} as {signer.address}."]
    closing += [f"Wrote {name}" for name in (*files, manifest) if name]
    if set_aside:
        closing.append(f"Set {counted(summary.bad_lines, 'bad line')} aside in {set_aside}")
    if streamed and (streamed > MAX_BYTES or summary.total.orders > MAX_LINES):
        closing.append("That is more than the coordinator takes in one file: -o FILE splits it.")
    show(
        summary,
        as_json,
        "\n".join(map(without_keys, closing)),
        sys.stderr if streamed else sys.stdout,
        owner=signer.address,
        files=files,
        manifest=manifest,
        bad_lines=summary.bad_lines,
        set_aside=set_aside,
    )


class _StandardOutput(io.RawIOBase):
    """Unbuffered, so that what went into a redirected file can be taken back after a failure."""

    size = 0
    _before: os.stat_result | None = None

    def write(self, data: Any) -> int:
        self._before = self._before or os.fstat(1)
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(1, rest) :]
        self.size += len(data)
        return len(data)

    def take_back(self) -> None:
        if self._before and stat.S_ISREG(self._before.st_mode):
            with suppress(OSError):
                os.ftruncate(1, self._before.st_size)
                os.lseek(1, 0, os.SEEK_END)
