"""What an exception keeps and shows."""

import traceback

import pytest
from support import at, published, run, script, seconds, write_lines

from forebay import Files, FileSink, Handler, InputError, Job, UsageError
from forebay.testing import HandlerRig


def share(total, parts):
    return total // parts


def test_an_exception_shows_the_users_traceback_with_step_key_and_position(job, tmp_path, workers):
    def handle(event, state, ctx):
        ctx.emit(share(10, event["parts"]))

    # With two workers, some of these keys are another process's.
    for user in ("ann", "bob", "cy", "di"):
        job, path = Job(), tmp_path / f"{user}.jsonl"
        write_lines(path, [{"user": user, "parts": parts} for parts in (1, 2, 0)])
        job.read("in", Files(path)).key_by("user").apply("divide", handle).collect("out")
        with pytest.raises(InputError) as failure:
            job.run(workers=workers)
        for part in ('"divide"', f'"{user}"', f"{user}.jsonl:3", "ZeroDivisionError"):
            assert part in str(failure.value)
        shown = "".join(traceback.format_exception(failure.value))
        assert "in handle" in shown
        assert "return total // parts" in shown
        assert workers > 1 or isinstance(failure.value.__cause__, ZeroDivisionError)


class Careless(Handler):
    def on_event(self, event, state, ctx):
        state.or_insert_with(list).append(event[1])
        ctx.emit(event[1])
        ctx.set_timer(at(event[1]))
        if event[1] == 2:
            raise KeyError("two")

    def on_timer(self, timer, state, ctx):
        ctx.emit(timer.time)


def test_a_diverted_call_keeps_no_state_output_or_timer():
    test = HandlerRig(0, Careless(), on_error="divert")
    for number in (1, 2, 3):
        test.push(at(0), ("a", number))
    test.set_watermark(at(10))
    assert (test.output(), test.state("a")) == ([1, 3, at(1), at(3)], [1, 3])
    [row] = test.rig.rejected()
    assert (row["step"], row["key"], row["event"]) == ("handler", "a", ["a", 2])
    assert row["cause"].startswith("KeyError: 'two'")


def test_a_stopped_job_resumes_once_its_code_is_mended(tmp_path, workers):
    def attempt(breaks_at):
        def add(number, state, ctx):
            sums = state.or_insert_with(lambda: [0])
            sums[0] += number
            assert number != breaks_at
            ctx.emit([ctx.key, sums[0]])

        job = Job()
        keyed = job.from_list("n", range(5000)).key_by(lambda n: n % 7)
        keyed.apply("add", add).write("out", FileSink(tmp_path / "out"))
        job.run(state=tmp_path / "state", workers=workers, commit_every="1ms", batch_size=50)

    with pytest.raises(InputError, match="AssertionError"):
        attempt(4000)
    assert 0 < len(published(tmp_path / "out")) <= 4000
    attempt(None)
    expected = [[n % 7, sum(range(n % 7, n + 1, 7))] for n in range(5000)]
    assert sorted(published(tmp_path / "out")) == sorted(expected)


@pytest.mark.parametrize(
    "chain",
    [
        lambda numbers, bad: numbers.map("s", bad),
        lambda numbers, bad: numbers.filter("s", bad),
        lambda numbers, bad: numbers.flat_map("s", lambda n: map(bad, [n])),
        lambda numbers, bad: numbers.map_batch("s", lambda batch: map(bad, batch)),
        lambda numbers, bad: numbers.event_time(lambda n: at(bad(n)), seconds(9)),
        lambda numbers, bad: numbers.key_by(bad).stateful_map("s", lambda key, n, state: n),
    ],
)
def test_any_function_that_raises_has_only_its_event_set_aside(job, tmp_path, chain, workers):
    results = chain(job.from_list("n", [1, 0, 2]), lambda n: n * share(n, n)).collect("out")
    summary = job.run(state=tmp_path, on_error="divert", workers=workers)
    assert sorted(results) == [1, 2]
    assert ["ZeroDivisionError" in row["cause"] for row in summary.rejected()] == [True]


async def awaiting(event, state, ctx):
    pass


def yielding(event, state, ctx):
    yield event


@pytest.mark.parametrize(("handler", "said"), [(awaiting, "async"), (yielding, "yield")])
def test_a_handler_that_would_never_run_is_refused(job, handler, said):
    job.from_list("n", [1]).key_by().apply("step", handler).collect("out")
    with pytest.raises(UsageError, match=said):
        job.run(on_error="divert")


def test_system_exit_is_never_diverted(job):
    def leave(_):
        raise SystemExit(3)

    job.from_list("n", [1]).map("leave", leave).collect("out")
    with pytest.raises(SystemExit):
        job.run(on_error="divert")


def test_a_program_prints_the_traceback_and_has_a_status(tmp_path, workers):
    command = script(
        tmp_path,
        """
        import forebay
        job = forebay.Job()
        job.from_list("n", [0]).map("invert", lambda n: 1 / n).write("results", job.output())
        job.main()
        """,
    )
    said = run([*command, "--workers", workers], status=1).stderr
    assert 'job.py", line 4' in said
    assert 'step "invert"' in said.splitlines()[-1]
    assert "--nonsense" in run([*command, "--nonsense"], status=2).stderr
    assert "pass --input a.csv" in run([*command, "a.csv"], status=2).stderr
    assert "--commit-every" in run([*command, "--help"]).stdout


def test_an_async_test_is_refused(job):
    job.from_list("n", [1]).filter("test", lambda n: awaiting(n, None, None)).collect("out")
    with pytest.raises(UsageError, match="async"):
        job.run()


def test_a_newcomers_slips_name_the_way_out(job):
    events = job.read("events", job.input())
    with pytest.raises(UsageError, match="timedelta or a Watermark as its delay, and not 60"):
        events.event_time("time", 60)
    with pytest.raises(AttributeError, match="window needs a key"):
        _ = events.window
    with pytest.raises(AttributeError, match="no attribute 'typo'"):
        _ = events.typo
    with pytest.raises(UsageError, match="Pass input= to run, or call main"):
        job.run()
