"""Wallets: their tokens, their prepaid balances, and the routes that move money between the two."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from vorq import _crypto, _terms

from .wire import address, money, octets, reply, require, signed_by, usd, whole

_WITHDRAW = {
    "Withdraw": [{"name": "amount", "type": "uint128"}, {"name": "issuedAt", "type": "uint64"}]
}


@dataclass
class Wallet:
    """In atomic units. `paid` is what its jobs cost, and `deposits` lists each deposit's value."""

    usdc: int = 10**12
    balance: int = 0
    paid: int = 0
    deposits: list = field(default_factory=list)
    withdrawals: list = field(default_factory=list)
    last_withdrawal: int = 0
    spent_nonces: set = field(default_factory=set)


class Funds:
    def __init__(self):
        super().__init__()
        self.deposit_fee, self.deposit_limit = 2000, 24
        self._wallets = defaultdict(Wallet)

    def wallet(self, owner):
        return self._wallets[owner.lower()]

    def paid(self, owner):
        return self.wallet(owner).paid

    def fund(self, owner, dollars):
        """Credits a prepaid balance with no deposit."""
        with self.lock:
            self.wallet(owner).balance += money({"value": dollars}, "value")

    def reserved(self, owner):
        waiting = (job for job in self.unfinished.values() if job.status == "queued")
        return sum(job.amount(self.fee_bps) for job in waiting if job.owner == owner.lower())

    def available(self, owner):
        return max(0, self.wallet(owner).balance - self.reserved(owner))

    def balance(self, owner):
        amounts = {
            "balance": self.wallet(owner).balance,
            "reserved": self.reserved(owner),
            "available": self.available(owner),
            "deposit_fee": self.deposit_fee,
        }
        return reply(200, {"owner": owner, **{name: usd(n) for name, n in amounts.items()}})

    def authorized(self, body, value, valid_before, nonce):
        """Whether `auth_sig` lets the registry pull `value` from the owner."""
        owner = address(body)
        message = {
            "from": owner,
            "to": self.ctx.job_registry,
            "value": value,
            "validAfter": 0,
            "validBefore": valid_before,
            "nonce": nonce,
        }
        domain, types = _terms.payment_domain(self.ctx), _crypto.RECEIVE_AUTHORIZATION_TYPES
        return signed_by(owner, octets(body, "auth_sig", 65), domain, types, message)

    def deposit(self, body):
        owner, value, nonce = address(body), money(body, "value"), octets(body, "nonce", 32)
        valid_before, wallet = whole(body, "valid_before", 2**53 - 1), self.wallet(owner)
        if nonce not in wallet.spent_nonces:
            self._within_the_daily_limit(wallet)
            require(value > self.deposit_fee, 409, "BadDepositValue")
            takes = time.time() < valid_before and value <= wallet.usdc
            require(takes and self.authorized(body, value, valid_before, nonce), 409, "unknown")
            wallet.spent_nonces.add(nonce)
            wallet.deposits.append(value)
            wallet.usdc -= value
            wallet.balance += value - self.deposit_fee
        return self.balance(owner)

    def withdraw(self, body):
        owner, amount = address(body), money(body, "amount")
        issued_at, wallet = whole(body, "issued_at", 2**53 - 1), self.wallet(owner)
        require(amount, 400, param="amount")
        require(abs(issued_at - time.time()) <= 600, 409, "StaleOp", "issued_at")
        require(amount <= self.available(owner), 409, "insufficient_balance", "amount")
        self._within_the_daily_limit(wallet)
        require(issued_at > wallet.last_withdrawal, 409, "StaleOp")
        message = {"amount": amount, "issuedAt": issued_at}
        signature, domain = octets(body, "signature", 65), _terms.order_domain(self.ctx)
        genuine = signed_by(owner, signature, domain, _WITHDRAW, message)
        require(genuine, 409, "InvalidWithdrawSignature")
        wallet.last_withdrawal = issued_at
        wallet.withdrawals.append(amount)
        wallet.balance -= amount
        wallet.usdc += amount
        return self.balance(owner)

    def _within_the_daily_limit(self, wallet):
        moves = len(wallet.deposits) + len(wallet.withdrawals)
        require(moves < self.deposit_limit, 429, kind="rate_limit_exceeded")
