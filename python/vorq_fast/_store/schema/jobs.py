"""The job journal's tables. `exchange/state.py` explains the columns of a job."""

FORMAT_2: tuple[str, ...] = (
    # One row for each wallet on each network. Every write to its jobs locks this row first.
    """CREATE TABLE vorq_wallets (
    id BIGINT PRIMARY KEY,
    owner TEXT NOT NULL,
    decimals BIGINT NOT NULL,
    driver TEXT,
    lease_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    endings BIGINT NOT NULL DEFAULT 0,
    stops BIGINT NOT NULL DEFAULT 0,
    deposit BYTEA)""",
    # `endpoint` is empty for a job that is sent alone.
    """CREATE TABLE vorq_jobs (
    key TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    wallet BIGINT NOT NULL,
    fingerprint BYTEA NOT NULL,
    account TEXT,
    payee TEXT,
    markup_bps BIGINT NOT NULL,
    model TEXT NOT NULL,
    note TEXT,
    endpoint TEXT NOT NULL,
    sla_secs BIGINT NOT NULL,
    provider BIGINT NOT NULL,
    rate_in BIGINT NOT NULL,
    rate_out BIGINT NOT NULL,
    size BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    max_amount BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    claim_by DOUBLE PRECISION NOT NULL,
    expires_at BIGINT NOT NULL,
    stage TEXT NOT NULL DEFAULT 'new',
    file TEXT,
    skips BIGINT NOT NULL DEFAULT 0,
    doubt_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    stop TEXT,
    ending BIGINT,
    ended_at DOUBLE PRECISION,
    charge BIGINT,
    fee BIGINT,
    gas_fee BIGINT,
    charged BIGINT,
    result_cid TEXT,
    error_code TEXT,
    error_reason TEXT)""",
    """CREATE INDEX vorq_open_jobs ON vorq_jobs (wallet, stage, endpoint, created_at)
    WHERE ending IS NULL""",
    "CREATE INDEX vorq_ended_jobs ON vorq_jobs (wallet, ending) WHERE ending IS NOT NULL",
    # Sealed bytes stand apart, so that a change of stage does not write them again.
    """CREATE TABLE vorq_orders (
    key TEXT PRIMARY KEY,
    fee_bps BIGINT NOT NULL,
    gas_fee TEXT NOT NULL,
    body BYTEA NOT NULL)""",
    "CREATE TABLE vorq_results (key TEXT PRIMARY KEY, sealed BYTEA NOT NULL)",
)

_NEW_COLUMNS = {
    # `version` counts the driver's commits, and `arrivals` the jobs. `report` is the JSON in which
    # the driver shares its troubles and what it knows of providers.
    "vorq_wallets": (
        "version BIGINT NOT NULL DEFAULT 0",
        "arrivals BIGINT NOT NULL DEFAULT 0",
        "report TEXT",
    ),
    # An older job has no `policy`. Its order counts as sent, so that it is never replaced.
    "vorq_jobs": (
        "arrival BIGINT NOT NULL DEFAULT 0",
        "policy TEXT",
        "order_id TEXT",
        "c BYTEA",
        "model_id BIGINT",
        "box_key TEXT",
        "units_in BIGINT",
        "units_out BIGINT",
        "order_fee_bps BIGINT",
        "order_gas_fee BIGINT",
        "sent BIGINT NOT NULL DEFAULT 1",
        "past_orders TEXT NOT NULL DEFAULT ''",
        "failed_at TEXT NOT NULL DEFAULT ''",
        "spent BIGINT NOT NULL DEFAULT 0",
        "withdrawn TEXT",
        "trouble TEXT",
    ),
    # The request is encrypted under a key of the wallet's. The row is deleted when its job ends.
    "vorq_orders": ("request BYTEA",),
    "vorq_results": ("kept_at DOUBLE PRECISION",),
}

FORMAT_3: tuple[str, ...] = (
    *(
        f"ALTER TABLE {table} ADD COLUMN {column}"
        for table, columns in _NEW_COLUMNS.items()
        for column in columns
    ),
    "DROP INDEX vorq_open_jobs",
    "CREATE INDEX vorq_open_jobs ON vorq_jobs (wallet, arrival) WHERE ending IS NULL",
    "CREATE INDEX vorq_open_jobs_by_account ON vorq_jobs (account) WHERE ending IS NULL",
    "CREATE INDEX vorq_results_by_age ON vorq_results (kept_at) WHERE kept_at IS NOT NULL",
    # The rates that each wallet last paid for each model.
    """CREATE TABLE vorq_rates (
    wallet BIGINT NOT NULL,
    model TEXT NOT NULL,
    rate_in BIGINT NOT NULL,
    rate_out BIGINT NOT NULL,
    PRIMARY KEY (wallet, model))""",
    """INSERT INTO vorq_rates SELECT job.wallet, job.model, job.rate_in, job.rate_out
    FROM vorq_jobs AS job JOIN (SELECT wallet, MAX(ending) AS ending FROM vorq_jobs
        WHERE stage = 'completed' GROUP BY wallet, model) AS latest
    ON job.wallet = latest.wallet AND job.ending = latest.ending""",
)
