"""Answers that are lost, late or cut short, when a test asks for them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from .wire import Dropped, Reply, error

_PROXY = b"<html>502 Bad Gateway</html>", {"content-type": "text/html"}
_TRANSACTION = "0x" + "ab" * 32
_LAG = 2


@dataclass
class _Cue:
    pattern: str
    fault: str
    times: float
    skip: int


class Faults:
    def __init__(self):
        super().__init__()
        # Gives a request a `Reply` of its own or a fault's name, or `None` to leave it alone.
        self.intercept = lambda request: None
        self.faults = []
        self._cues, self._late = [], []

    def script(self, pattern, fault, times=1, skip=0):
        """Gives a fault to the next requests that match, once `skip` of them have passed.

        `pattern` is a glob on "METHOD /path", or "probe", "quote", "submit", "plan" or "create".
        """
        with self.lock:
            self._cues.append(_Cue(pattern, fault, times, skip))

    def _cued(self, request):
        for cue in self._cues:
            if cue.times and (
                fnmatchcase(request.route, cue.pattern) or cue.pattern == request.name
            ):
                cue.skip -= 1
                if cue.skip < 0:
                    cue.times -= 1
                    return cue.fault
        return None

    def with_faults(self, request, serve):
        self._land_late_requests(serve)
        fault = self.intercept(request) or self._cued(request)
        if fault is None or isinstance(fault, Reply):
            return fault or serve(request)
        self.faults.append((request.name, fault))
        match fault:
            case "drop_before":
                raise Dropped
            case "bad_gateway_before":
                return Reply(502, *_PROXY)
            case "unavailable":
                return error(503)
            case "busy":
                return error(429)
            case "expire_session":
                self.expire_sessions()
                return serve(request)
            case "fee_change":
                self.gas_fee += 1000
                return serve(request)
            case "late":
                self._late.append((len(self.requests) + _LAG, request))
                return error(504, _TRANSACTION)
        answer = serve(request)
        match fault:
            case "drop_after":
                raise Dropped
            case "bad_gateway":
                return Reply(502, *_PROXY)
            case "timeout":
                return error(504, _TRANSACTION)
            case "internal":
                return error(500)
            case "cut_body":
                return replace(answer, cut=True)
            case "short_body":
                return replace(answer, content=answer.content[: len(answer.content) // 2])
            case "duplicate":
                return serve(request)
        raise AssertionError(f"no such fault: {fault}")

    def _land_late_requests(self, serve):
        while self._late and self._late[0][0] < len(self.requests):
            with suppress(Reply):
                serve(self._late.pop(0)[1])
