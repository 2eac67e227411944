-- A store in format 3, for SQLite and PostgreSQL. Every release must open it: never edit this file.
CREATE TABLE vorq_ledger (format INTEGER NOT NULL);
CREATE TABLE vorq_accounts (
    account TEXT PRIMARY KEY,
    available BIGINT NOT NULL CHECK (available >= 0),
    held BIGINT NOT NULL CHECK (held >= 0));
CREATE TABLE vorq_credits (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    amount BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL);
CREATE TABLE vorq_holds (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    reserved BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    amount BIGINT NOT NULL,
    state TEXT NOT NULL,
    charged BIGINT CHECK (charged <= amount),
    payee TEXT, closed_at DOUBLE PRECISION);
CREATE INDEX vorq_open_holds ON vorq_holds (created_at) WHERE state = 'open';
CREATE TABLE vorq_receipts (
    account TEXT NOT NULL,
    amount BIGINT NOT NULL CHECK (amount > 0));
CREATE INDEX vorq_receipts_by_account ON vorq_receipts (account);
CREATE TABLE vorq_wallets (
    id BIGINT PRIMARY KEY,
    owner TEXT NOT NULL,
    decimals BIGINT NOT NULL,
    driver TEXT,
    lease_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    endings BIGINT NOT NULL DEFAULT 0,
    stops BIGINT NOT NULL DEFAULT 0,
    deposit BYTEA, version BIGINT NOT NULL DEFAULT 0, arrivals BIGINT NOT NULL DEFAULT 0, report TEXT);
CREATE TABLE vorq_jobs (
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
    error_reason TEXT, arrival BIGINT NOT NULL DEFAULT 0, policy TEXT, order_id TEXT, c BYTEA, model_id BIGINT, box_key TEXT, units_in BIGINT, units_out BIGINT, order_fee_bps BIGINT, order_gas_fee BIGINT, sent BIGINT NOT NULL DEFAULT 1, past_orders TEXT NOT NULL DEFAULT '', failed_at TEXT NOT NULL DEFAULT '', spent BIGINT NOT NULL DEFAULT 0, withdrawn TEXT, trouble TEXT);
CREATE INDEX vorq_ended_jobs ON vorq_jobs (wallet, ending) WHERE ending IS NOT NULL;
CREATE TABLE vorq_orders (
    key TEXT PRIMARY KEY,
    fee_bps BIGINT NOT NULL,
    gas_fee TEXT NOT NULL,
    body BYTEA NOT NULL, request BYTEA);
CREATE TABLE vorq_results (key TEXT PRIMARY KEY, sealed BYTEA NOT NULL, kept_at DOUBLE PRECISION);
CREATE TABLE vorq_tenants (
    name TEXT PRIMARY KEY,
    key_hash TEXT NOT NULL UNIQUE,
    created_at DOUBLE PRECISION NOT NULL,
    revoked_at DOUBLE PRECISION);
CREATE TABLE vorq_attempts (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    job_key TEXT NOT NULL,
    state TEXT NOT NULL,
    retries BIGINT NOT NULL,
    gateway TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL, background BIGINT NOT NULL DEFAULT 1);
CREATE TABLE vorq_gateways (
    id TEXT PRIMARY KEY,
    beat DOUBLE PRECISION NOT NULL);
CREATE INDEX vorq_open_jobs ON vorq_jobs (wallet, arrival) WHERE ending IS NULL;
CREATE INDEX vorq_open_jobs_by_account ON vorq_jobs (account) WHERE ending IS NULL;
CREATE INDEX vorq_results_by_age ON vorq_results (kept_at) WHERE kept_at IS NOT NULL;
CREATE TABLE vorq_rates (
    wallet BIGINT NOT NULL,
    model TEXT NOT NULL,
    rate_in BIGINT NOT NULL,
    rate_out BIGINT NOT NULL,
    PRIMARY KEY (wallet, model));
CREATE INDEX vorq_attempts_by_digest ON vorq_attempts (digest, state);
CREATE INDEX vorq_attempts_by_age ON vorq_attempts (state, since);
CREATE TABLE vorq_reported_endings (wallet BIGINT PRIMARY KEY, ending BIGINT NOT NULL);
CREATE TABLE vorq_reported_costs (id TEXT PRIMARY KEY);
CREATE TABLE vorq_results_due (
    key TEXT PRIMARY KEY,
    wallet BIGINT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL);

INSERT INTO vorq_ledger VALUES (3);
INSERT INTO vorq_accounts VALUES ('alice', 810, 150), ('worker', 40, 0);
INSERT INTO vorq_credits VALUES ('top-up', 'alice', 1000, 1700000000.5);
INSERT INTO vorq_holds VALUES
    ('resized', 'alice', 100, 1700000001.5, 150, 'open', NULL, NULL, NULL),
    ('paid', 'alice', 200, 1700000002.5, 200, 'settled', 40, 'worker', 1700000002.75),
    ('freed', 'alice', 300, 1700000003.5, 300, 'released', NULL, NULL, 1700000003.75);
INSERT INTO vorq_tenants VALUES
    ('alice', 'f0a77b2973ce3e92edfbf3318370f7764a0f9440d6011dcf1828a147ecb9602b', 1700000000.5, NULL);
