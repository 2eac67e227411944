"""Plants faults in the core's rules, and checks that the tests catch each one.

    .venv/bin/python tools/plant_faults.py

A copy of the source is built once with every fault behind a switch. The checkout is not changed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TESTS = ["tests/core", "tests/law", "tests/oracle"]

# For each file of src/: a fault, the right expression, and the wrong one.
FAULTS = {
    "units/text.rs": [
        (
            "bytes round up",
            "(json::write_in(sink, node, order)? / 4)",
            "json::write_in(sink, node, order)?.div_ceil(4)",
        ),
        ("images are free", "UNITS_PER_IMAGE * images", "0"),
        ("reasoning may take it all", "budget >= units_out.into()", "budget > units_out.into()"),
        ("a 65th image passes", "*images > MOST_IMAGES", "*images > MOST_IMAGES + 1"),
    ],
    "units/media.rs": [
        ("seconds are rounded", "Some(number as u128)", "Some(number.round() as u128)"),
        (
            "a reference's shape is ignored",
            "references.first_frame.unwrap_or((16, 9))",
            "(16, 9)",
        ),
    ],
    "units/assets.rs": [
        ("a 61-second clip passes", "seconds > MOST_SECONDS", "seconds > MOST_SECONDS + 1"),
    ],
    "units/mod.rs": [
        ("the recount forgives a unit more", "text::float_slack(rules)", "161"),
    ],
    "money/price.rs": [
        ("a free job costs nothing", "Amount::ONE", "Amount::ZERO"),
        (
            "the fee rounds up",
            "price * Amount::from(self.fee_bps) / Amount::from(10_000)",
            "(price * Amount::from(self.fee_bps)).div_ceil(Amount::from(10_000))",
        ),
        (
            "products wrap at 128 bits",
            "Amount::from(rate) * Amount::from(units)",
            "Amount::from(rate.wrapping_mul(units.into()))",
        ),
    ],
    "money/settlement.rs": [
        (
            "the fee is on the cap",
            "fees.protocol_fee(paid.charge)",
            "fees.protocol_fee(rates.cap(units_in, units_out))",
        ),
        ("a cached rate may be dearer", "rate.min(rate_in)", "rate"),
        (
            "an unclaimed job pays gas",
            "Settlement::default()",
            "Settlement { gas_fee: Amount::from(fees.gas_fee), ..Settlement::default() }",
        ),
        ("a row's gas fee is passed over", "gas_fee.unwrap_or(fees.gas_fee)", "fees.gas_fee"),
    ],
    "network/eip712.rs": [
        ("the provider is not signed", "number(terms.designated)", "number(0_u8)"),
        (
            "a rate is cut to 64 bits",
            "number(terms.rates.rate_in)",
            "number(terms.rates.rate_in as u64)",
        ),
        ("a payment lasts a second longer", "number(valid_before)", "number(valid_before + 1)"),
    ],
    "order/container.rs": [
        ("the key is not bound to the owner", "&owner.0", "&[0; 20]"),
    ],
    "order/sealer.rs": [
        ("an ask's shape is ignored", "reading.hints.expect.or(ask.shape)", "reading.hints.expect"),
    ],
    "order/open.rs": [
        ("media output may be short by one", "declared >= counted", "declared + 1 >= counted"),
    ],
    "order/open/references.rs": [
        ("a reference may be twice its size", "pixels > stated", "pixels > 2 * stated"),
    ],
    "request/messages.rs": [
        (
            "the system prompt is dropped",
            'Vec::from_iter(system.map(|text| message("system", text)))',
            "Vec::new()",
        ),
    ],
    "request/media.rs": [
        (
            "a size loses its height",
            "side(width).zip(side(height))",
            "side(width).zip(side(width))",
        ),
    ],
    "crypto/ed25519.rs": [
        (
            "Ed25519 is verified laxly",
            "key.verify_strict(message, &signature)",
            "ed25519_dalek::Verifier::verify(&key, message, &signature)",
        ),
    ],
}

SWITCH = """
fn planted(name: &str) -> bool {
    static CHOSEN: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| std::env::var("PLANTED").unwrap_or_default()) == name
}
"""


def build_faulty_copy(copy: Path) -> None:
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    for file, faults in FAULTS.items():
        source = (copy / "src" / file).read_text(encoding="utf-8")
        for name, right, wrong in faults:
            if source.count(right) != 1:
                sys.exit(f"src/{file} no longer has exactly one `{right}`")
            switched = f'(if crate::planted("{name}") {{ {wrong} }} else {{ {right} }})'
            source = source.replace(right, switched)
        (copy / "src" / file).write_text(source, encoding="utf-8")
    with (copy / "src/lib.rs").open("a", encoding="utf-8") as library:
        library.write(SWITCH)
    target = ROOT / "target/faults"
    settings = {"PYO3_BUILD_EXTENSION_MODULE": "1", "PYO3_PYTHON": sys.executable}
    build = ["cargo", "rustc", "-q", "--lib", "--features=python", f"--target-dir={target}"]
    subprocess.run([*build, "--", "-Awarnings"], cwd=copy, env=os.environ | settings, check=True)
    shutil.copy(target / "debug/libvorq_fast.so", copy / "python/vorq_fast/_core.so")


def first_failure(copy: Path, fault: str) -> str | None:
    settings = {"PLANTED": fault, "PYTHONPATH": str(copy / "python")}
    command = [sys.executable, "-m", "pytest", "-qx", "--tb=no", *TESTS]
    run = subprocess.run(
        command, cwd=copy, env=os.environ | settings, capture_output=True, text=True
    )
    failed = re.search(r"^FAILED ([\w/.:]+)", run.stdout, re.MULTILINE)
    if run.returncode and not failed:
        sys.exit(run.stdout + run.stderr)
    return failed[1] if failed else None


def main() -> int:
    names = [name for faults in FAULTS.values() for name, _, _ in faults]
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        build_faulty_copy(copy)
        if failure := first_failure(copy, ""):
            sys.exit(f"{failure} fails with no fault planted")
        caught = 0
        for name in names:
            failure = first_failure(copy, name)
            caught += failure is not None
            print(f"{name:<36}{failure or 'MISSED'}", flush=True)
    print(f"{caught} of {len(names)} faults were caught.")
    return caught < len(names)


if __name__ == "__main__":
    sys.exit(main())
