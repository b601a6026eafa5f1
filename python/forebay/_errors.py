"""Forebay's exceptions, and the account that the engine gets of any other."""

import contextlib
import os
import traceback
from collections.abc import Iterator


class Error(Exception):
    """What went wrong, where, and the way out. If your code raised, that is its `__cause__`."""


class UsageError(Error):
    """The job or its settings are wrong."""


class InputError(Error):
    """A source cannot be read, or a record or its handler failed."""


class StateError(Error):
    """The state is damaged, in use, unwritable, or does not fit this job."""


class OutputError(Error):
    """A sink cannot take the output."""


class PassingError(Error):
    """Raise it in a source or sink for a failure that may pass. The call is made again."""


class RefusedError(Error):
    """Raise it in an outside call for a failure that no retry would mend."""


class WorkerTraceback(Exception):
    """The traceback of an exception in another worker process, as text."""


_KINDS = (UsageError, InputError, StateError, OutputError, PassingError, RefusedError)
_PACKAGE = os.path.dirname(__file__) + os.sep

for _kind in (Error, *_KINDS):
    _kind.__module__ = "forebay"

# The latest exceptions by their accounts, since the engine's errors hold only text.
recent: dict[str, BaseException] = {}
_KEPT = 16


def account(exception: BaseException) -> tuple[str, str, bool]:
    """The kind of error, its text, and whether it stops the job whatever `on_error` says."""
    kind = next((kind.__name__ for kind in _KINDS if isinstance(exception, kind)), "")
    text = str(exception)
    if not isinstance(exception, Error):
        text = type(exception).__name__ + (f": {text}" if text else "")
    for frame, line in reversed(list(traceback.walk_tb(exception.__traceback__))):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            text = f"{text.rstrip('.')} ({os.path.basename(frame.f_code.co_filename)}:{line})"
            break
    text = text.encode(errors="backslashreplace").decode()
    recent.pop(text, None)
    recent[text] = exception
    if len(recent) > _KEPT:
        recent.pop(next(iter(recent)), None)
    fatal = (UsageError, StateError, MemoryError)
    return kind, text, isinstance(exception, fatal) or not isinstance(exception, Exception)


def cause_of(error: BaseException) -> tuple[str, BaseException] | None:
    """The exception that an error of the engine tells of, with its account."""
    told = (item for item in reversed(list(recent.items())) if item[0].rstrip(".") in str(error))
    return next(told, None)


@contextlib.contextmanager
def with_causes() -> Iterator[None]:
    """Gives the engine's errors the exceptions that caused them."""
    try:
        yield
    except Error as error:
        _, cause = cause_of(error) or (None, None)
        if cause is not None and not isinstance(cause, Exception):
            raise cause from None
        # An error of the package's own, with no line of the user's in it, says all there is.
        error.__cause__ = None if isinstance(cause, Error) and str(cause) == str(error) else cause
        raise
    finally:
        recent.clear()
