"""Sets today's lines beside what a run has done. A run, an estimate and an export all start so."""

from contextlib import AsyncExitStack, closing
from itertools import islice
from pathlib import Path

from ..._core import WalletSigner
from ...exchange import Journal
from .folder import RunFolder
from .identity import Hasher
from .journal import store_of
from .lines import Lines
from .manifest import RunManifest
from .migration import list_members
from .rows import Rows
from .source import NumberedLines
from .state import RunState
from .vault import Vault


async def load_lines(
    stack: AsyncExitStack,
    source: NumberedLines,
    signer: WalletSigner,
    scratch: Path | None,
    limit: int | None = None,
    is_new: bool = False,
) -> Lines:
    """A run that has jobs reads past its limit, to tell which of their lines have left the file."""
    lines = stack.enter_context(closing(Lines(scratch, Hasher(signer))))
    await lines.read(islice(source, limit) if is_new else source, limit)
    return lines


async def load_state(
    stack: AsyncExitStack,
    lines: Lines,
    signer: WalletSigner,
    retries: int,
    folder: RunFolder | None,
    manifest: RunManifest | None,
) -> RunState:
    """With no manifest, the run has no jobs yet."""
    rows = stack.enter_context(closing(Rows(folder.path if folder else None, lines)))
    state = RunState(lines, rows, retries, manifest.outages if manifest else [])
    if folder and manifest:
        with Journal(store_of(folder)) as journal, closing(Vault(folder, signer)) as vault:
            if manifest.format_1:
                list_members(folder, manifest.format_1, lines, journal, vault)
            await state.replay(journal, vault, manifest, signer.result_key)
    lines.item_with.clear()  # It is large, and new jobs know their items.
    return state
