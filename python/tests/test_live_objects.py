"""A state's objects give the same results whether or not they were on disk in between."""

from dataclasses import dataclass, make_dataclass
from zoneinfo import ZoneInfo

import pytest
from support import at

from forebay import Handler, InputError, Job, ListState, MapState, UsageError, ValueState
from forebay.testing import HandlerRig

ENTRIES = 2100
PLAN = {"left": 100}


@pytest.fixture(params=["stop", "divert"])
def on_error(request):
    return request.param


def results_of(handle, events, **settings):
    job = Job()
    results = job.from_list("in", events).key_by(0).apply("step", handle).collect("out")
    job.run(**settings)
    return list(results)


class Bills:
    by_id: MapState
    in_turn: ListState


def fill(bills):
    for number in range(ENTRIES):
        bills.by_id[number] = {"lines": [], "padding": "x" * 1000}
        bills.in_turn.append({"lines": [], "padding": "x" * 1000})


@pytest.mark.parametrize("holds", ["entries", "parts", "nothing"])
def test_entries_changed_after_their_page_spilled_are_stored(on_error, holds):
    def handle(event, bills: Bills, ctx):
        if event[1] == "fill":
            return fill(bills)
        for entries in (bills.by_id.values(), bills.in_turn):
            entries = list(entries) if holds == "entries" else entries
            lines = (entry["lines"] for entry in entries)
            lines = list(lines) if holds == "parts" else lines
            ctx.emit(sum(it.append(1) or len(it) for it in lines))
        ctx.emit(bills.by_id[0]["lines"])

    events = [("k", "fill"), ("k", "bill"), ("k", "bill")]
    found = results_of(handle, events, memory="2MB", on_error=on_error)
    assert found == [ENTRIES, ENTRIES, [1], 2 * ENTRIES, 2 * ENTRIES, [1, 1]]


def test_a_failed_call_leaves_nothing_in_spilled_entries():
    def handle(event, bills: Bills, ctx):
        if event[1] == "fill":
            return fill(bills)
        ctx.emit((len(bills.by_id), sum(len(bill["lines"]) for bill in bills.by_id.values())))
        if event[1] == "fail":
            for number in bills.by_id:
                bills.by_id.pop(number) if number % 2 else bills.by_id[number]["lines"].append(1)
            raise ValueError

    events = [("k", "fill"), ("k", "fail"), ("k", "look")]
    assert results_of(handle, events, memory="2MB", on_error="divert") == [(ENTRIES, 0)]


def test_an_entry_that_was_replaced_or_removed_is_not_stored_again(on_error):
    def handle(event, bills: Bills, ctx):
        if event[1] == "fill":
            bills.by_id.update({1: [1], 2: [2]})
            bills.in_turn.append([3])
        elif event[1] == "change":
            old = [bills.by_id[1], bills.by_id.pop(2), bills.in_turn[0]]
            bills.by_id.update({1: "one", 2: "two"})
            bills.in_turn.replace(["three"])
            old[0].append("stale")
        else:
            ctx.emit((dict(bills.by_id), list(bills.in_turn)))

    events = [("k", "fill"), ("k", "change"), ("k", "look")]
    assert results_of(handle, events, on_error=on_error) == [({1: "one", 2: "two"}, ["three"])]


@dataclass
class Account:
    plans: object = None


@pytest.mark.parametrize("wrap", [lambda plan: [plan], lambda plan, kept=(PLAN,): kept])
def test_an_object_put_into_two_keys_states_is_copied(on_error, wrap):
    def handle(event, state, ctx):
        account = state.or_insert_with(Account)
        if event[1] == "subscribe":
            account.plans = wrap(PLAN)
        elif event[1] == "use":
            account.plans[0]["left"] -= 10
            ctx.emit(account.plans[0]["left"])

    events = [(key, action) for action in ("open", "subscribe", "use") for key in "abc"]
    assert (results_of(handle, events, on_error=on_error), PLAN) == ([90] * 3, {"left": 100})


def test_a_stored_time_is_in_utc_at_once(on_error):
    class Times:
        last: ValueState
        every: ValueState

    def handle(event, times: Times, ctx):
        every, local = times.every.or_insert_with(list), at(0).astimezone(ZoneInfo("Asia/Tokyo"))
        ctx.emit([time.hour for time in [times.last.get_or_default(at(0)), *every]])
        times.last.set(local)
        every.append(local)

    assert results_of(handle, [("k",)] * 3, on_error=on_error) == [[0], [0, 0], [0, 0, 0]]


def test_a_batchs_state_is_refused_after_its_loop():
    class Sorting(Handler):
        def on_batch(self, batch):
            for event, state, _ in list(batch):
                state.set(event)

    with pytest.raises(UsageError, match="within the loop"):
        HandlerRig(None, Sorting()).rig.push_all("input", "ab")


def test_classes_of_one_name_are_told_apart_by_their_fields_or_refused(job):
    first, second, twin = (make_dataclass("Row", [name]) for name in "aba")
    results = job.from_list("rows", [first(1), second(2), first(3)]).collect("out")
    job.run()
    assert list(results) == [first(1), second(2), first(3)]
    job.from_list("twins", [twin(1)]).collect("more")
    with pytest.raises(InputError, match="two classes are named"):
        job.run()
