"""Outside calls as `async def`."""

import asyncio
from datetime import timedelta

import pytest
from support import seconds

from forebay import Failed, InputError, Policy, RefusedError
from forebay.testing import Rig

QUICK = Policy(first_wait=timedelta(milliseconds=1), retries=2)


def test_calls_overlap_up_to_the_limit(job):
    running, most = set(), []
    full = asyncio.Event()

    async def double(number):
        running.add(number)
        most.append(len(running))
        if len(running) == 5:
            full.set()
        await full.wait()
        running.remove(number)
        return number * 2

    keyed = job.from_list("n", range(40)).key_by()
    results = keyed.call_outside("double", double, Policy(concurrency=5)).collect("out")
    job.run()
    assert (sorted(results), max(most)) == (list(range(0, 80, 2)), 5)


def test_failures_are_retried_and_then_become_a_stream(job, workers):
    async def call(kind, attempt):
        if kind == "refused":
            raise RefusedError("never")
        if kind == "broken" or attempt.number < 2:
            raise OSError("down")
        return kind, attempt.number

    keyed = job.from_list("kinds", ["flaky", "broken", "refused"]).key_by()
    results, failures = keyed.call_outside_with_failures("call", call, QUICK)
    results, failures = results.collect("results"), failures.collect("failures")
    job.run(workers=workers)
    assert list(results) == [("flaky", 2)]
    assert all(isinstance(failure, Failed) for failure in failures)
    assert sorted((it.event, it.attempts, it.cause.split(" (")[0]) for it in failures) == [
        ("broken", 3, "OSError: down"),
        ("refused", 1, "never"),
    ]


def test_a_call_that_hangs_times_out(job):
    async def hang(_):
        await asyncio.Event().wait()

    policy = Policy(timeout=seconds(0.01), retries=0)
    job.from_list("n", [1]).key_by().call_outside("hang", hang, policy).collect("out")
    with pytest.raises(InputError, match="hang"):
        job.run()


def test_the_rig_makes_calls(job):
    async def upper(word):
        await asyncio.sleep(0)
        return word.upper()

    job.read("in", job.input()).key_by().call_outside("upper", upper).write("out", job.output())
    with Rig(job) as rig:
        rig.push("in", "a")
        rig.crash()
        assert rig.output("out") == ["A"]
