"""The gateway's tables."""

FORMAT_2 = (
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

FORMAT_3 = (
    # `gateway/joining.py` explains an attempt's row. Earlier attempts can still be joined. They
    # belong to no gateway, and count as background, so that their jobs are never cancelled.
    "ALTER TABLE vorq_attempts RENAME COLUMN expires_at TO since",
    "ALTER TABLE vorq_attempts ADD COLUMN background BIGINT NOT NULL DEFAULT 1",
    """UPDATE vorq_attempts SET gateway = '', retries = retries % 2147483648,
    since = COALESCE((SELECT MAX(beat) FROM vorq_gateways), since),
    state = CASE WHEN state IN ('waiting', 'left') THEN 'left' ELSE 'answered' END""",
    "DROP INDEX vorq_attempts_by_digest",
    "CREATE INDEX vorq_attempts_by_digest ON vorq_attempts (digest, state)",
    "CREATE INDEX vorq_attempts_by_age ON vorq_attempts (state, since)",
    # The last of each wallet's endings that a gateway has logged.
    "CREATE TABLE vorq_reported_endings (wallet BIGINT PRIMARY KEY, ending BIGINT NOT NULL)",
    "INSERT INTO vorq_reported_endings SELECT id, endings FROM vorq_wallets",
    # Background jobs whose cost an answer has stated.
    "CREATE TABLE vorq_reported_costs (id TEXT PRIMARY KEY)",
    # Background jobs whose results have yet to be fetched and kept.
    """CREATE TABLE vorq_results_due (
    key TEXT PRIMARY KEY,
    wallet BIGINT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL)""",
)
