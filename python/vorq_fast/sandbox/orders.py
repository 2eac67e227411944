"""The checks on an order, which a single job and a batch line make in different orders."""

from collections.abc import Sequence

from .. import _runtime as runtime
from .._core import (
    OpenedOrder,
    Rates,
    Terms,
    Units,
    open_order,
    open_orders,
    verify_order,
    wallet_signed,
)
from ..errors import Code, Error
from .book import Book, Job
from .catalogue import DAY, MODELS
from .files import Files
from .wire import MAX_TIME, Fields, Refusal
from .work import new_job

_CONTAINER_FAULTS = (Code.TOO_SHORT, Code.BAD_VERSION, Code.COMMITMENT_MISMATCH)
_COUNTS = ("model_id", "sla_secs", "units_in", "units_out", "designated")
_MOST_CAP = 2**53 - 1


class Submission:
    """An order whose members have the right types. Each check raises the coordinator's refusal."""

    def __init__(self, book: Book, body: Fields) -> None:
        self._book, self._body = book, body
        self._upload: bytes | None = None
        c, self.owner = body.hex("c", 32), body.hex("owner", 20)
        self.job_id = body.hex("job_id", 32)
        try:
            terms = {name: body.whole(name) for name in _COUNTS}
            terms |= {name: body.usd(name) for name in ("rate_in", "rate_out")}
            self.terms = Terms(c, expires_at=body.whole("expires_at", most=MAX_TIME), **terms)
        except Error as error:
            raise Refusal(400, str(error), error.path) from None
        self._signature = body.hex("signature", 65)
        self.is_paid = ("amount" if book.prepaid else "auth_sig") in body
        self.amount = body.usd("amount") if self.is_paid else 0
        if self.terms.job_id(self.owner) != self.job_id:
            raise Refusal(400, "job_id does not follow from owner and c", "job_id")
        forms = [body.text(name) for name in ("container", "container_cid") if name in body]
        if len(forms) > 1:
            message = "give container or container_cid, not both"
            raise Refusal(400, message, "container", "container_ambiguous")
        self.has_container = bool(forms)
        rates = Rates.from_atomic(self.terms.rate_in, self.terms.rate_out)
        self.cap = rates.cap(Units("text", self.terms.units_in, self.terms.units_out))

    def time_fault(self) -> str | None:
        """As a batch names it."""
        left = self.terms.expires_at - int(runtime.now())
        if not 0 < left <= DAY:
            return "expiry_too_far" if left > 0 else "order_expired"
        return "sla_too_long" if self.terms.sla_secs > DAY else None

    def check_cap(self) -> None:
        if self.cap > _MOST_CAP:
            raise Refusal(400, "the cap is too large", "rate_in", "cap_overflow")

    def check_signature(self) -> None:
        message = "order", self.terms
        if not wallet_signed(self.owner, self._signature, self._book.network, message):
            raise Refusal(400, "is not the owner's", "signature", "invalid_order_signature")

    def check_payment(self) -> None:
        if self._book.prepaid:
            return
        message = "payment", self.job_id, self.amount, self.terms.expires_at
        signature = self._body.hex("auth_sig", 65)
        if not wallet_signed(self.owner, signature, self._book.network, message):
            raise Refusal(400, "is not the owner's", "auth_sig", "invalid_payment_signature")

    def require_container(self) -> None:
        if not self.has_container:
            raise Refusal(400, "a paid order needs a container", "container", "container_required")

    def check_container(self, files: Files, uploader: str) -> None:
        if "container_cid" in self._body:
            self._upload = files.attach_container(self._body.text("container_cid"), uploader)
        in_time = max(self.terms.expires_at - 1, 0)
        try:
            verify_order(
                dict(self._body.members), self._book.network, now=in_time, container=self._upload
            )
        except Error as error:
            if error.code in _CONTAINER_FAULTS:
                raise Refusal(400, error.reason, "container", error.code) from None
            if error.path == "container":
                raise Refusal(400, str(error), "container") from None

    def job(self) -> Job:
        """For an order that has passed every check."""
        book, terms = self._book, self.terms
        body, shape = dict(self._body.members), MODELS[terms.model_id].shape
        opened: OpenedOrder | Error
        for key in book.keys_of(terms.designated):
            try:
                opened = open_order(
                    body, book.network, key, shape, now=runtime.now(), container=self._upload
                )
                break
            except Error as error:
                opened = error
                if error.code is Code.UNITS_IN_SHORT:
                    break
        return new_job(book, self.owner, terms, self.cap, opened, key)


def open_lines(
    book: Book, lines: Sequence[bytes], bodies: Sequence[object]
) -> dict[int, OpenedOrder]:
    """The lines, by index, that verify and open. The rest must be judged one by one."""
    groups: dict[tuple[int, int], list[int]] = {}
    for index, body in enumerate(bodies):
        match body:
            case {"designated": int(holder), "model_id": int(model)}:
                if model in MODELS:
                    groups.setdefault((holder, model), []).append(index)
    good = {}
    for (holder, model), indexes in groups.items():
        opened = open_orders(
            [lines[index] for index in indexes],
            book.network,
            book.keys_of(holder)[0],
            MODELS[model].shape,
            now=runtime.now(),
            threads=1,
            return_exceptions=True,
        )
        for index, order in zip(indexes, opened, strict=True):
            if not isinstance(order, Error):
                good[index] = order
    return good
