"""Further workers as forks of this process.

A fork has the job as it stands, with its lambdas and a notebook's classes, so nothing is pickled.
"""

import contextlib
import functools
import json
import os
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import NoReturn

from . import _errors

# A process's number, its sockets by peer, and its lines with their peers.
Seat = tuple[int, list[int | None], list[tuple[int, int]]]

_CONNECT_SECONDS = 60
_EXIT_SECONDS = 5
# A report must fit in a pipe, since it is read only after its writer has ended.
_LONGEST_REPORT = 4000
_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def _connect(index: int, listeners: list[socket.socket]) -> Seat:
    """Each process calls those before it. Its last call is to the first, which thus hears from
    all only when the sockets' folder is no longer needed.
    """
    count, addresses = len(listeners), [listener.getsockname() for listener in listeners]
    found: dict[tuple[int, int], socket.socket] = {}
    with contextlib.ExitStack() as opened:
        for other in listeners:
            opened.enter_context(other)
        for peer, is_line in [(peer, 0) for peer in range(index)] + [(0, 1)] * (index > 0):
            found[peer, is_line] = call = opened.enter_context(socket.socket(socket.AF_UNIX))
            call.connect(addresses[peer])
            call.sendall(bytes([index, is_line]))
        listeners[index].settimeout(_CONNECT_SECONDS)
        for _ in range((count - 1 - index) * (1 if index else 2)):
            call = opened.enter_context(listeners[index].accept()[0])
            peer, is_line = call.recv(2, socket.MSG_WAITALL)
            found[peer, is_line] = call
        for call in found.values():
            call.setblocking(True)
        sockets = [None if peer == index else found[peer, 0].detach() for peer in range(count)]
        return (
            index,
            sockets,
            [(peer, it.detach()) for (peer, line), it in sorted(found.items()) if line],
        )


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)


def _follow(work: Callable[[], object], lifeline: int, report: int) -> NoReturn:
    """The first process hears the signals, and reports for all."""
    status = 1
    try:
        signal.set_wakeup_fd(-1)
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
        work()
        status = 0
    except _errors.Error as error:
        if cause := _errors.cause_of(error):
            shown = "".join(traceback.format_exception(cause[1])).rstrip()
            os.write(report, json.dumps([cause[0][:500], shown[-_LONGEST_REPORT:]]).encode())
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _reap(child: int, report: int, deadline: float) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(child, os.WNOHANG)[0] == 0:
            if time.monotonic() > deadline:
                os.kill(child, signal.SIGKILL)
            time.sleep(0.002)
    os.set_blocking(report, False)
    with contextlib.suppress(BlockingIOError, ValueError):
        account, shown = json.loads(os.read(report, 1 << 16))
        _errors.recent[account] = _errors.WorkerTraceback("\n" + shown)
    os.close(report)


@contextlib.contextmanager
def _on_one_machine(workers: int) -> Iterator[Callable[[int], Seat]]:
    """Each process makes its own connections, so that none needs descriptors for all pairs."""
    # Only this user can enter the folder. A socket's path must be short.
    place = None if len(tempfile.gettempdir()) < 70 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="forebay-", dir=place) as folder:
        listeners = [socket.socket(socket.AF_UNIX) for _ in range(workers)]
        for index, listener in enumerate(listeners):
            listener.bind(os.path.join(folder, str(index)))
            listener.listen(2 * workers)
        yield lambda index: _connect(index, listeners)


def _keep(seats: list[Seat], own: int) -> Seat:
    """Closes the other seats, since a peer hears of an end only when all copies are closed."""
    for _, sockets, lines in seats[:own] + seats[own + 1 :]:
        for descriptor in (*sockets, *(line for _, line in lines)):
            if descriptor is not None:
                os.close(descriptor)
    return seats[own]


@contextlib.contextmanager
def forked(
    workers: int, seats: list[Seat], follow: Callable[[Seat], object]
) -> Iterator[tuple[Seat | None, list[int]]]:
    """Runs `follow` in each further process. The first one gets its seat, and the others' ids.

    `seats` has one for each if the job has other machines too.
    """
    if workers == 1:
        yield (seats[0] if seats else None), []
        return
    children: list[tuple[int, int]] = []
    lifeline, held = os.pipe()
    given = contextlib.nullcontext(functools.partial(_keep, seats))
    try:
        with given if seats else _on_one_machine(workers) as take_seat:

            def join(index: int) -> object:
                return follow(take_seat(index))

            for index in range(1, workers):
                children.append(_fork(functools.partial(join, index), lifeline, held))
            seat = take_seat(0)
        yield seat, [child for child, _ in children]
    finally:
        deadline = time.monotonic() + _EXIT_SECONDS
        for child, report in children:
            _reap(child, report, deadline)
        os.close(lifeline)
        os.close(held)


def _fork(work: Callable[[], object], lifeline: int, held: int) -> tuple[int, int]:
    reports, report = os.pipe()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if child == 0:
            os.close(held)
            _follow(work, lifeline, report)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    os.close(report)
    return child, reports
