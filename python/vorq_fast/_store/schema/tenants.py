"""The gateway's tables."""

STATEMENTS = (
    """CREATE TABLE vorq_tenants (
    name TEXT PRIMARY KEY,
    key_hash TEXT NOT NULL UNIQUE,
    created_at DOUBLE PRECISION NOT NULL,
    revoked_at DOUBLE PRECISION)""",
    # Requests whose answers have not reached a client yet.
    """CREATE TABLE vorq_attempts (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    job_key TEXT NOT NULL,
    state TEXT NOT NULL,
    retries BIGINT NOT NULL,
    gateway TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL)""",
    "CREATE INDEX vorq_attempts_by_digest ON vorq_attempts (digest)",
    # `beat` changes for as long as the process has clients waiting.
    """CREATE TABLE vorq_gateways (
    id TEXT PRIMARY KEY,
    beat DOUBLE PRECISION NOT NULL)""",
)
