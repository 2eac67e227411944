"""Writes the lines of a run that have ended so far. It takes no lock, and sends no order."""

import asyncio
from contextlib import AsyncExitStack, aclosing, closing, suppress
from dataclasses import replace

from ..._core import WalletSigner
from ...errors import Code, Error
from ...exchange import Exchange
from ..chunks import StrPath
from .folder import RunFolder, output_paths, require_same_wallet
from .loading import load_lines, load_state
from .manifest import RunManifest
from .outputs import Outputs
from .report import RunReport
from .state import RunState
from .vault import Vault

# How long results that the journal lacks are fetched for. The run itself never gives them up.
_FETCH_SECONDS = 60


async def export(folder: RunFolder, file: StrPath, signer: WalletSigner) -> RunReport:
    manifest, (answers, errors) = folder.known_manifest(), output_paths(file, "file")
    if manifest.sandbox:
        raise Error(Code.UNKNOWN_RUN, "a sandbox's key ends with its process: read its outputs")
    require_same_wallet(manifest, signer, None)
    if manifest.format_1:
        reason = "this run was begun by release 0.2.0, which kept no copy of its lines"
        raise Error(Code.UNKNOWN_RUN, f"{reason}: resume it once, and then it can be exported")
    if {answers.resolve(), errors.resolve()} & {folder.output.resolve(), folder.errors.resolve()}:
        raise Error(Code.INVALID_OUTPUT, "must not be one of the run's own outputs", "file")
    async with AsyncExitStack() as stack:
        vault = stack.enter_context(closing(Vault(folder, signer)))
        outputs = Outputs(folder, vault.hasher, manifest)
        await outputs.require_ours([answers, errors])
        lines = await load_lines(stack, vault.saved_input(), signer, folder.path)
        state = await load_state(stack, lines, signer, manifest.retries, folder, manifest)
        if state.unread:
            with suppress(Error, TimeoutError):
                await _fetch(state, manifest, signer)
        await outputs.write(state, answers, errors)
        report = state.report(folder, manifest)
    if folder.is_running:
        report = replace(report, state="running")
    return replace(report, output=answers, errors=errors)


async def _fetch(state: RunState, manifest: RunManifest, signer: WalletSigner) -> None:
    """The client has a store of its own, so it sends none of the run's waiting jobs."""
    jobs = {record.key: job for record, job in state.unread}
    client = Exchange(
        signer, manifest.url, ":memory:", manifest.storage, rules=manifest.rules, retries=1
    )
    async with asyncio.timeout(_FETCH_SECONDS), client:
        stream = client.stream_outcomes([record for record, _ in state.unread], keep=False)
        async with aclosing(stream):
            async for outcomes in stream:
                for outcome in outcomes:
                    if not outcome.error or outcome.error.code != Code.RESULT_UNAVAILABLE:
                        state.read(jobs[outcome.key], outcome)
