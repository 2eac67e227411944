"""The gateway's tables."""

STATEMENTS = (
    """CREATE TABLE vorq_tenants (
    name TEXT PRIMARY KEY,
    key_hash TEXT NOT NULL UNIQUE,
    created_at DOUBLE PRECISION NOT NULL,
    revoked_at DOUBLE PRECISION)""",
)
