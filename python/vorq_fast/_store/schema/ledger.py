"""The ledger's tables."""

FORMAT_1 = (
    "CREATE TABLE vorq_ledger (format INTEGER NOT NULL)",
    "INSERT INTO vorq_ledger VALUES (1)",
    """CREATE TABLE vorq_accounts (
    account TEXT PRIMARY KEY,
    available BIGINT NOT NULL CHECK (available >= 0),
    held BIGINT NOT NULL CHECK (held >= 0))""",
    """CREATE TABLE vorq_credits (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    amount BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL)""",
    """CREATE TABLE vorq_holds (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    reserved BIGINT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    amount BIGINT NOT NULL,
    state TEXT NOT NULL,
    charged BIGINT CHECK (charged <= amount),
    payee TEXT)""",
    "CREATE INDEX vorq_open_holds ON vorq_holds (created_at) WHERE state = 'open'",
)

FORMAT_2 = (
    "ALTER TABLE vorq_holds ADD COLUMN closed_at DOUBLE PRECISION",
    # Money paid to an account while another writer had its row. It counts as available.
    """CREATE TABLE vorq_receipts (
    account TEXT NOT NULL,
    amount BIGINT NOT NULL CHECK (amount > 0))""",
    "CREATE INDEX vorq_receipts_by_account ON vorq_receipts (account)",
)
