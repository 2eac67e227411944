"""Reads a signing key from `--key-file`, or else from the environment."""

import argparse
from typing import TypeVar

from .._core import Ed25519Signer, WalletSigner
from .._files.jsonl import require_utf8
from ..errors import Code, Error

_Signer = TypeVar("_Signer", WalletSigner, Ed25519Signer)

_LONGEST_KEY_FILE = 4096


def add_key_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--key-file", metavar="FILE", help="a file that holds the key in hex")


def load_signer(kind: type[_Signer], key_file: str | None) -> _Signer:
    try:
        return kind.from_env() if key_file is None else kind(_text_of(key_file))
    except Error as error:
        if error.code == Code.KEY_REQUIRED:
            reason = "is not set: set it or pass --key-file (vorq-fast keygen makes a key)"
            refusal = error.replace(reason=reason)
        else:
            refusal = error.replace(path=error.path if key_file is None else "--key-file")
    # Raised out here, it has no context, whose frames could hold the file's text.
    raise refusal


def _text_of(key_file: str) -> str:
    with open(key_file, "rb") as file:
        text = file.read(_LONGEST_KEY_FILE)
    require_utf8(text)
    return text.decode("utf-8-sig", "replace")
