"""Gives each call ever more memory until it succeeds, and prints how that went."""

import ctypes
import itertools
import json
import os
import re
import resource
from pathlib import Path

import vorq_fast as vf
from vorq_fast import _core, metering

# glibc then maps each large block by itself, so that no call can live on what another has freed.
M_MMAP_THRESHOLD = -3
ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 128 << 10)

KEY, SIGNER, RATES = vf.BoxKey.generate(), vf.Ed25519Signer.generate(), vf.Rates("1", "2")
NETWORK, ASK = vf.Network.private("example"), vf.Ask(3, 7, KEY, RATES)
BUILDER = vf.OrderBuilder(SIGNER, NETWORK, vf.Fees(100, "0.003"))
SEALER = _core.Sealer(SIGNER.public_key, KEY, NETWORK)

# Over 4 MB, so that no thread keeps a buffer of this size. Each `+ "!"` makes a string whose UTF-8
# has still to be made.
PROMPT = 'A "quoted" wörd\n' * (1 << 18)
REQUEST, REPLY = {"input": PROMPT}, {"choices": [{"message": {"content": PROMPT}}]}
KEYS = {"input": "a", "metadata": dict.fromkeys(map(str, range(100_000)), 0)}
TEXT, LINE, CROWDED, RESULT = (
    json.dumps(value).encode()
    for value in (REQUEST, {"body": {"model": "m", **REQUEST}}, KEYS, REPLY)
)
ORDER = BUILDER.build(TEXT, ASK)
BODY, SEALED = json.loads(ORDER.body), vf.seal_result(REPLY, KEY, ORDER.job_id)

CALLS = {
    "canonical_json": lambda: vf.canonical_json({"input": PROMPT + "!"}),
    "canonicalize": lambda: vf.canonicalize(bytearray(TEXT)),
    "build": lambda: BUILDER.build(PROMPT + "!", ASK),
    "build-text": lambda: BUILDER.build(TEXT, ASK),
    "build-keys": lambda: BUILDER.build(KEYS, ASK),
    "build-keys-text": lambda: BUILDER.build(CROWDED, ASK),
    "build-respelled": lambda: BUILDER.build(REQUEST | {"instructions": PROMPT}, ASK),
    "build_many": lambda: [one.body for one in BUILDER.build_many([REQUEST, TEXT], ASK, 2, True)],
    "container": lambda: ORDER.container,
    "batch_line": lambda: ORDER.batch_line(),
    "reprice": lambda: BUILDER.reprice(ORDER),
    "Order": lambda: vf.Order(ORDER.body, NETWORK, BUILDER.fees),
    "stages": lambda: SEALER.seal(REQUEST, ASK).sign(SIGNER).pay(BUILDER.fees).signed.container,
    "parse_lines": lambda: _core.parse_lines([LINE])[0].request,
    "sign_lines": lambda: _core.sign_lines([LINE], {"m": ASK}, BUILDER)[0][0],
    "verify_order": lambda: vf.verify_order(BODY, NETWORK, owners=[SIGNER.address]),
    "open_order": lambda: vf.open_order(ORDER.body, NETWORK, KEY, owners=[SIGNER.address]),
    "seal_result": lambda: vf.seal_result(REPLY, KEY, ORDER.job_id),
    "read_result": lambda: vf.read_result(SEALED, RATES, KEY).text,
    "read_result-clear": lambda: vf.read_result(RESULT, RATES).text,
    "read_result-value": lambda: vf.read_result({"text": PROMPT + "!"}, RATES).text,
    "allowance": lambda: metering.allowance({"content": PROMPT + "!"}),
    "decrypt": lambda: KEY.decrypt(_core.seal_box(KEY, TEXT)),
}


def refusals_before_success(call):
    (kib,) = re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())
    for step in itertools.count():
        limit = (int(kib) << 10) + (1 << 20) + step * (2 << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
        try:
            call()
            return step
        except MemoryError:
            pass


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for name, call in CALLS.items():
    if not (child := os.fork()):
        os._exit(0 if refusals_before_success(call) else 2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    ending = {0: "survived", 1: "raised", 2: "never-short"}.get(status, "aborted")
    print(f"{name}:{ending}", flush=True)
