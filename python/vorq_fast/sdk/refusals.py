"""Our errors, as the SDK's exception types."""

import functools
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

import vorq
from vorq.errors import error_from_wire

from .._protocol import WireError
from ..errors import Error

P = ParamSpec("P")
T = TypeVar("T")


def invalid(message: str) -> vorq.ValidationError:
    return vorq.ValidationError(message, type="invalid_request_error")


def sdk_error(error: Error) -> vorq.VorqError:
    """The `vorq_fast.Error`, with its `code` and `path`, stays at hand as `__cause__`."""
    # The place in one of our chunks means nothing to the caller.
    message = str(error.replace(index=None))
    wire = error if isinstance(error, WireError) else WireError(error.code, error.reason)
    kind, status, request_id = wire.wire_type or "api_error", wire.status, wire.request_id
    if status and not wire.unsure:
        stated = {"error": {"message": message, "type": kind}}
        made = error_from_wire(status, stated, request_id=request_id)
    elif error.kind == "request" and not wire.unsure:
        made = invalid(message)
    else:  # The subclasses would say that nothing was done.
        made = vorq.VorqError(message, type=kind, request_id=request_id, status_code=status)
    made.__cause__ = error
    return made


@contextmanager
def sdk_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise sdk_error(error) from error


@contextmanager
def carrying(note: str, **ids: object) -> Iterator[None]:
    """Puts `ids` on whatever is raised, a cancellation too, since paid work may be under way."""
    try:
        yield
    except BaseException as error:
        vars(error).update(ids)
        error.add_note(note)
        raise


@contextmanager
def ordering(note: str, **ids: object) -> Iterator[None]:
    """As `sdk_errors` and `carrying`, but a refusal that is sure carries no ids."""
    refusal = None
    with carrying(note, **ids):
        try:
            yield
        except Error as error:
            if isinstance(error, WireError) and error.unsure:
                raise sdk_error(error) from error
            refusal = error
    if refusal:
        raise sdk_error(refusal) from refusal


def hiding_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """For calls that may be given a key: error reports show the locals of a traceback's frames."""

    @functools.wraps(function)
    def guarded(*args: P.args, **keywords: P.kwargs) -> T:
        try:
            return function(*args, **keywords)
        except Exception as error:
            del args, keywords
            traceback.clear_frames(error.__traceback__)
            raise

    return guarded
