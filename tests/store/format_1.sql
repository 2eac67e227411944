-- A ledger in format 1, for SQLite and PostgreSQL. Every release must open it: never edit this file.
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
    payee TEXT);
CREATE INDEX vorq_open_holds ON vorq_holds (created_at) WHERE state = 'open';

INSERT INTO vorq_ledger VALUES (1);
INSERT INTO vorq_accounts VALUES ('alice', 810, 150), ('worker', 40, 0);
INSERT INTO vorq_credits VALUES ('top-up', 'alice', 1000, 1700000000.5);
INSERT INTO vorq_holds VALUES
    ('resized', 'alice', 100, 1700000001.5, 150, 'open', NULL, NULL),
    ('paid', 'alice', 200, 1700000002.5, 200, 'settled', 40, 'worker'),
    ('freed', 'alice', 300, 1700000003.5, 300, 'released', NULL, NULL);
