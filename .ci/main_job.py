"""Signs and verifies the example file with an installed vorq_fast, outside the checkout."""

import json
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import vorq_fast

CHECKOUT = Path(__file__).resolve().parent.parent
COMMAND = Path(sysconfig.get_path("scripts"), "vorq-fast")


def main() -> None:
    package = Path(vorq_fast.__file__).resolve().parent
    assert not package.is_relative_to(CHECKOUT), "this is the checkout's copy"
    assert (package / "py.typed").exists() and (package / "_core.pyi").exists()

    with tempfile.TemporaryDirectory() as folder:

        def run(*words: str) -> dict[str, object]:
            return json.loads(subprocess.check_output([COMMAND, *words, "--json"], cwd=folder))

        for name in ("requests.jsonl", "market.json"):
            shutil.copy(CHECKOUT / "examples" / name, folder)
        market = "--market", "market.json"
        address = run("keygen", "-o", "key")["address"]
        quoted = run("quote", "requests.jsonl", *market)
        run("sign", "requests.jsonl", *market, "--key-file", "key", "-o", "orders.jsonl")
        verified = run("verify", "orders.jsonl", *market, "--owner", str(address))

    assert verified == quoted
    print(f"{verified['orders']} orders signed and verified, on the {vorq_fast.backend()} path")


if __name__ == "__main__":
    main()
