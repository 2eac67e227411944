"""The batch runner's tables."""

STATEMENTS: tuple[str, ...] = ()
