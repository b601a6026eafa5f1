"""A run: its handle, its signals and its notices."""

import contextlib
import functools
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from . import _native, _processes
from ._errors import Error, with_causes
from ._plan import Plan, Run
from ._summary import Summary


class Control:
    """Pauses one run from another thread, and tells how it is going."""

    def __init__(self) -> None:
        self._native = _native.Control()

    def pause(self) -> None:
        """Asks the job to commit and return, with its windows and timers left open."""
        self._native.pause()

    @property
    def records_read(self) -> int:
        return self._native.records_read()

    @property
    def waiting_for(self) -> str | None:
        """What keeps event time from moving on, in a sentence."""
        return self._native.waiting_for()


@contextlib.contextmanager
def _pausing_on(signals: Sequence[int], control: Control, wakeup: socket.socket) -> Iterator[None]:
    """The first signal pauses. The second does what it would have done without the job."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.getsignal(number) or signal.SIG_DFL for number in signals}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        control.pause()
        restore()

    old_wakeup = signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
    try:
        for number in signals:
            signal.signal(number, on_signal)
        yield
    finally:
        restore()
        signal.set_wakeup_fd(old_wakeup)


def _watch(
    signals: Sequence[int], control: Control, wakeup: socket.socket, insist: Callable[[int], None]
) -> None:
    """Python runs a signal's handler only between bytecodes, and a waiting job runs none."""
    heard, is_open = 0, True
    while is_open:
        with contextlib.suppress(TimeoutError):
            numbers = wakeup.recv(64)
            is_open = bool(numbers)
            for number in (number for number in numbers if number in signals):
                control.pause()
                heard += 1
                if heard == 2:
                    insist(number)
        for notice in control._native.take_notices():
            logging.getLogger("forebay").warning("%s", notice)


@contextlib.contextmanager
def _attended(control: Control, others: list[int], *, as_program: bool) -> Iterator[None]:
    signals = (signal.SIGINT, signal.SIGTERM) if as_program else (signal.SIGINT,)
    heard, told = socket.socketpair()
    heard.settimeout(0.1)
    told.setblocking(False)
    killed = threading.Event()

    def insist(number: int) -> None:
        if as_program:
            os._exit(128 + number)
        for other in others:
            killed.set()
            os.kill(other, signal.SIGKILL)

    watcher = threading.Thread(target=_watch, args=(signals, control, heard, insist), daemon=True)
    watcher.start()
    with heard, told:
        try:
            with _pausing_on(signals, control, told):
                yield
        except Error:
            # Python takes two signals that came during one wait for one, and so raises nothing.
            if killed.is_set():
                raise KeyboardInterrupt from None
            raise
        finally:
            # Closing would not do, if the job's own code has forked.
            told.shutdown(socket.SHUT_WR)
            watcher.join()


def run(
    plan: Plan, settings: _native.Settings, workers: int, control: Control, *, as_program: bool
) -> Summary:
    """Runs a job in this process, and in as many others as it has further workers."""

    def take_part(seat: _processes.Seat | None, announce: bool) -> _native.Summary | None:
        with Run() as held:
            describe = functools.partial(plan.describe, held)
            return _native.run(settings, control._native, describe, seat, announce)

    # The engine prints past Python's buffers, and a fork would copy them.
    sys.stdout.flush()
    sys.stderr.flush()
    with _attended(control, [], as_program=as_program):
        seats = _native.assemble(settings, control._native, workers)
    with (
        with_causes(),
        _processes.forked(workers, seats, lambda seat: take_part(seat, False)) as (seat, others),
        _attended(control, others, as_program=as_program),
    ):
        summary = take_part(seat, as_program or settings.logs_json)
    assert summary is not None
    return Summary(summary)
