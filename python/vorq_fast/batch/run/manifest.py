"""`run.json`: whose run a folder holds, its settings, and its counts as they were last seen."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

FORMAT = 2


@dataclass
class Tally:
    """What only a process with the key can count, kept so that `status` needs no key.

    It covers the jobs up to the journal's ending number `ending`.
    """

    ending: int = 0
    completed: int = 0
    failed: int = 0
    cut: int = 0
    paid_for_others: int = 0
    finished: bool = False


@dataclass(kw_only=True)
class RunManifest:
    """It holds no key and no prompt, and only the wallet can compute its one hash, `input`.

    `outages` lists the times when nearly everything failed. Each is the last ending number before
    it and the key of the last job in it. Those failures use up no line's retries.

    `format_1` has the fields that only a folder of format 1 has, until it is migrated.
    """

    url: str
    owner: str
    sandbox: bool
    decimals: int
    storage: str | None = None
    rules: str | None = None
    budget: int = 0
    retries: int = 0
    lines: int = 0
    input: str = ""
    deposited: int = 0
    balance: int | None = None
    dropped_keys: dict[str, int] = field(default_factory=dict)
    outages: list[tuple[int, str]] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    format_1: dict[str, Any] | None = None

    def to_json(self) -> bytes:
        fields = asdict(self)
        del fields["format_1"]
        return json.dumps({"format": FORMAT, **fields}).encode()

    @classmethod
    def from_json(cls, text: bytes) -> Self | None:
        """`None` for a file that is damaged, or is of a later format."""
        try:
            fields = dict(json.loads(text))
            version = fields.pop("format")
            if version == 1:
                return cls._from_format_1(fields)
            fields["tally"] = Tally(**fields["tally"])
            return cls(**fields) if version == FORMAT else None
        except (ValueError, TypeError, KeyError):
            return None

    @classmethod
    def _from_format_1(cls, fields: dict[str, Any]) -> Self:
        same = "url owner sandbox decimals storage rules budget retries lines"
        manifest = cls(**{name: fields[name] for name in same.split()})
        manifest.format_1 = {name: fields[name] for name in ("digest", "lines", "pack", "outputs")}
        if fields["written"]:
            jobs, completed, failed = fields["written"]
            manifest.tally = Tally(jobs, completed, failed, finished=True)
        return manifest
