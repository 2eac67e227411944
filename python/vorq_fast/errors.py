"""The one exception that every refusal raises."""

_SHOWN_PATH = 200


class Error(ValueError):
    """A refusal. It never holds prompt text or key material, so it is safe to log or return.

    `code` is stable, and is what programs should match on. `path` names the field at fault, as
    in `messages[2].content`. `index` is the item's place in a batch, and `line` its line in a file.
    """

    __module__ = "vorq_fast"

    def __init__(
        self,
        code: str,
        reason: str,
        path: str | None = None,
        index: int | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(code, reason, path, index, line)
        self.code = code
        self.reason = reason
        self.path = path
        self.index = index
        self.line = line

    def at_line(self, line: int) -> "Error":
        """The same refusal, placed on a line of a file."""
        return Error(self.code, self.reason, self.path, line=line)

    def __str__(self) -> str:
        places = []
        if self.line is not None:
            places.append(f"line {self.line}")
        if self.index is not None:
            places.append(f"item {self.index}")
        if self.path is not None:
            cut = len(self.path) > _SHOWN_PATH
            places.append(self.path[:_SHOWN_PATH] + "..." if cut else self.path)
        return ": ".join([*places, self.reason])

    def __repr__(self) -> str:
        return f"Error({self.code!r}, {str(self)!r})"
