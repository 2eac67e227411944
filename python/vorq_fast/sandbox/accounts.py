"""The routes for logging in, and for the prepaid balance."""

from .. import _runtime as runtime
from .._core import format_usd, parse_usd, wallet_signed
from .book import Book
from .catalogue import CHAIN_ID, DAY
from .wire import MAX_TIME, Answer, Call, Refusal

_FRESH_SECONDS = 600


def require_fresh(issued_at: int, now: float) -> None:
    if abs(issued_at - int(now)) > _FRESH_SECONDS:
        raise Refusal(409, "issued_at is too far from this clock", "issued_at", "StaleOp")


class _Tickets:
    """Secrets that each stand for an address for a while. An address keeps only its newest."""

    def __init__(self, book: Book, prefix: str, seconds: int, most: int) -> None:
        self._book, self._prefix, self._seconds, self._most = book, prefix, seconds, most
        self.live: dict[str, tuple[str, float]] = {}
        self._issued: dict[str, list[str]] = {}

    def issue(self, address: str) -> tuple[str, int]:
        """The secret, and when it expires."""
        secret = self._prefix + runtime.random_bytes(16).hex()
        kept = [each for each in self._issued.get(address, []) if each in self.live]
        if len(kept) == self._most:
            del self.live[kept.pop(0)]
        self._issued[address] = [*kept, secret]
        self.live[secret] = address, self._book.now() + self._seconds
        return secret, int(runtime.now()) + self._seconds

    def holder(self, secret: str) -> str | None:
        address, until = self.live.get(secret, (None, 0))
        return address if self._book.now() < until else None


class Accounts:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._nonces = _Tickets(book, "", 300, 16)
        self.sessions = _Tickets(book, "vorq_sess_", DAY, 32)

    async def nonce(self, call: Call) -> Answer:
        nonce, expires_at = self._nonces.issue(call.query.hex("address", 20))
        return Answer({"nonce": nonce, "expires_at": expires_at, "chain_id": CHAIN_ID})

    async def login(self, call: Call) -> Answer:
        body = call.body
        address, nonce = body.hex("address", 20), body.text("nonce")
        holder = self._nonces.holder(nonce)
        self._nonces.live.pop(nonce, None)
        if holder is None:
            raise Refusal(400, "the nonce is unknown or has expired", "nonce")
        message = "login", nonce, CHAIN_ID
        signature = body.hex("signature", 65)
        if holder != address or not wallet_signed(address, signature, self._book.network, message):
            raise Refusal(401, "the signature is not that address's", code="invalid_signature")
        if "role" in body and body.one_of("role", ("client", "provider")) == "provider":
            raise Refusal(403, "is no provider", code="not_registered", kind="authentication_error")
        token, expires_at = self.sessions.issue(address)
        return Answer({"token": token, "expires_at": expires_at})

    async def balance(self, call: Call) -> Answer:
        return self._balance(call.query.hex("owner", 20))

    async def deposit(self, call: Call) -> Answer:
        book, body = self._book, call.body
        owner, value, nonce = body.hex("owner", 20), body.usd("value"), body.hex("nonce", 32)
        before, signature = body.whole("valid_before", most=MAX_TIME), body.hex("auth_sig", 65)
        async with book.turn_of(owner, on_chain=True) as wallet:
            if nonce in wallet.spent_nonces:
                return self._balance(owner)
            uses = book.daily_uses(book.switches.deposit_limit, owner)
            fee = parse_usd(book.switches.deposit_fee)
            if value <= fee:
                raise Refusal(409, "the value does not exceed the fee", code="BadDepositValue")
            signed = wallet_signed(
                owner, signature, book.network, ("deposit", value, before, nonce)
            )
            if not signed or runtime.now() >= before or value > wallet.usdc:
                raise Refusal(409, "the token refused the transfer", code="unknown")
            uses.append(book.now())
            wallet.spent_nonces.add(nonce)
            wallet.usdc -= value
            wallet.balance += value - fee
            wallet.deposits += 1
            wallet.deposit_fees += fee
        return self._balance(owner)

    async def withdraw(self, call: Call) -> Answer:
        book, body = self._book, call.body
        owner, amount = body.hex("owner", 20), body.usd("amount")
        issued_at, signature = body.whole("issued_at", most=MAX_TIME), body.hex("signature", 65)
        if not 0 < amount < 2**128:
            raise Refusal(400, "amount must be more than 0, and fit 128 bits", "amount")
        require_fresh(issued_at, runtime.now())
        async with book.turn_of(owner, on_chain=True) as wallet:
            if amount > wallet.available:
                raise Refusal(409, "is more than is available", "amount", "insufficient_balance")
            uses = book.daily_uses(book.switches.deposit_limit, owner)
            if issued_at <= wallet.last_withdrawal:
                raise Refusal(409, "is not after the last withdrawal", code="StaleOp")
            if not wallet_signed(owner, signature, book.network, ("withdrawal", amount, issued_at)):
                raise Refusal(409, "is not the owner's", code="InvalidWithdrawSignature")
            uses.append(book.now())
            wallet.last_withdrawal = issued_at
            wallet.balance -= amount
            wallet.usdc += amount
        return self._balance(owner)

    def _balance(self, owner: str) -> Answer:
        wallet = self._book.wallets[owner]
        sums = {
            "balance": wallet.balance,
            "reserved": wallet.reserved,
            "available": wallet.available,
            "deposit_fee": parse_usd(self._book.switches.deposit_fee),
        }
        return Answer({"owner": owner} | {name: format_usd(each) for name, each in sums.items()})
