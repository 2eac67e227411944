"""The job journal's tables."""

STATEMENTS: tuple[str, ...] = ()
