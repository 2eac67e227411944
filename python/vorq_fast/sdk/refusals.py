"""Our refusals, as the SDK's exception types."""

from collections.abc import Iterator
from contextlib import contextmanager

import vorq

from .. import Error


def invalid(message: str) -> vorq.ValidationError:
    return vorq.ValidationError(message, type="invalid_request_error")


def bad_answer(message: str, status: int) -> vorq.VorqError:
    """The coordinator broke the protocol."""
    return vorq.VorqError(message, type="api_error", status_code=status)


@contextmanager
def as_validation_error() -> Iterator[None]:
    """The `vorq_fast.Error`, with its `code` and `path`, stays at hand as `__cause__`."""
    try:
        yield
    except Error as error:
        # The place in one of our chunks means nothing to the caller.
        error.index = None
        raise invalid(str(error)) from error
