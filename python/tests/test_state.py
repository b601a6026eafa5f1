"""Each kind of keyed state, timers and visits, in the test rig."""

import random
from dataclasses import dataclass

import pytest
from support import at, seconds

import forebay
from forebay import ExpiringMap, Handler, Job, ListState, MapState, ValueState
from forebay.testing import HandlerRig, Rig


def rig_of(function, *, ordered=False, **settings):
    job = Job()
    keyed = job.read("in", job.input()).key_by(0)
    keyed = keyed.in_time_order() if ordered else keyed
    keyed.apply("step", function).write("out", job.output())
    return Rig(job, **settings)


def test_changes_in_place_survive_a_crash():
    def add(event, state, ctx):
        state.or_insert_with(dict).setdefault("seen", []).append(event[1])

    rig = rig_of(add)
    for number in range(3):
        rig.push("in", ("a", number))
        rig.commit()
    rig.push("in", ("a", 3))
    rig.crash()
    assert rig.state("step", "a") == {"seen": [0, 1, 2, 3]}
    assert rig.state("step", "b") is None


def test_two_keys_never_share_an_object():
    shared = []

    def add(event, state, ctx):
        if state.get() is None:
            state.set(shared)
        else:
            state.get().append(event[1])

    rig = rig_of(add)
    rig.push_all("in", [("a", 1), ("b", 2), ("a", 3)])
    assert (rig.state("step", "a"), rig.state("step", "b"), shared) == ([3], [], [])


def test_output_is_a_copy_of_the_state_as_it_was():
    def add(event, state, ctx):
        seen = state.or_insert_with(list)
        seen.append(event[1])
        ctx.emit(seen)

    rig = rig_of(add)
    rig.push_all("in", [("a", 1), ("a", 2)])
    assert rig.output("out") == [[1], [1, 2]]


class Everything:
    value: ValueState[list]
    entries: ListState[list]
    by_name: MapState[int, list]


def change(value, entries, by_name, action, number):
    """Works on the states and on their plain model alike."""
    if action == 0:
        value.append(number)
    elif action == 1:
        entries.append([number])
    elif action == 2 and len(entries):
        entries[number % len(entries)].append(number)
    elif action == 3:
        by_name[number] = [number]
    elif action == 4 and number in by_name:
        by_name[number].append(action)
    elif action == 5:
        by_name.pop(number, None)
    elif action == 6 and number == 0:
        entries.clear()


@pytest.mark.parametrize("seed", range(3))
def test_states_follow_a_model_through_failed_calls_and_crashes(seed):
    def handle(event, state: Everything, ctx):
        _, actions, fails = event
        for action in actions:
            change(state.value.or_insert_with(list), state.entries, state.by_name, *action)
        if fails:
            raise ValueError("after its changes")

    chance, model = random.Random(seed), {key: ([], [], {}) for key in "ab"}
    rig = rig_of(handle, on_error="divert", memory="1MiB")
    for _ in range(500):
        key, fails = chance.choice("ab"), chance.random() < 0.2
        actions = [(chance.randrange(7), chance.randrange(400)) for _ in range(8)]
        rig.push("in", (key, actions, fails))
        for action in () if fails else actions:
            change(*model[key], *action)
        chance.choices([rig.commit, rig.crash, int], [3, 1, 30])[0]()
    for key, (value, entries, by_name) in model.items():
        assert rig.state("step", key) == {"value": value, "entries": entries, "by_name": by_name}


def test_a_map_is_sorted_and_has_ranges():
    def fill(event, names: MapState, ctx):
        names.update({number: None for number in random.Random(1).sample(range(900), 900)})
        ctx.emit((list(names), list(names.between(3, 6)), next(reversed(names)), len(names)))

    rig = rig_of(fill)
    rig.push("in", ("a",))
    assert rig.output("out") == [(list(range(900)), [3, 4, 5], 899, 900)]


def test_entries_expire_in_event_time():
    def see(event, seen: ExpiringMap, ctx):
        ctx.emit(list(seen))
        seen.insert(event[1], None, ctx.time + seconds(10))

    rig = rig_of(see)
    for second, word in [(0, "x"), (9, "y"), (10, "z")]:
        rig.push("in", ("a", word), at(second))
    assert rig.output("out") == [[], ["x"], ["y"]]
    rig.set_watermark("in", at(21))
    assert rig.key_count("step") == 0


def test_time_order_waits_for_the_watermark():
    rig = rig_of(lambda event, state, ctx: ctx.emit(event[1]), ordered=True)
    for second in (5, 1, 9, 3):
        rig.push("in", ("a", second), at(second))
    assert rig.output("out") == []
    rig.set_watermark("in", at(6))
    assert rig.output("out") == [1, 3, 5]


class Quiet(Handler):
    def on_event(self, event, state, ctx):
        state.set(state.get_or_default(0) + 1)
        ctx.set_named_timer("quiet", ctx.time + seconds(10))
        ctx.set_clock_timer("slow", ctx.clock + seconds(60))

    def on_timer(self, timer, state, ctx):
        ctx.emit((ctx.key, timer.name, timer.by_clock, state.get()))

    def on_visit(self, state, ctx):
        ctx.emit((ctx.key, "visit", state.take()))


def test_timers_are_replaced_and_survive_a_crash():
    test = HandlerRig(None, Quiet(), options=lambda keyed: keyed.visit_at_end())
    test.push(at(0), "a")
    test.push(at(5), "a")
    test.set_watermark(at(14))
    assert test.output() == []
    test.rig.crash()
    test.set_watermark(at(16))
    test.rig.advance_clock(seconds(61))
    test.rig.finish()
    assert test.output() == [("a", "quiet", False, 2), ("a", "slow", True, 2), ("a", "visit", 2)]


def test_a_batch_binds_each_event_to_its_key():
    class Counting(Handler):
        def on_batch(self, batch):
            for event, count, ctx in batch:
                count.set(count.get_or_default(0) + 1)
                ctx.emit((event, count.get(), len(batch)))

    test = HandlerRig(None, Counting())
    test.rig.push_all("input", "aba")
    assert test.output() == [("a", 1, 3), ("b", 1, 3), ("a", 2, 3)]


def test_a_state_cannot_be_used_after_its_call():
    kept = []
    rig = rig_of(lambda event, state, ctx: kept.append(state))
    rig.push("in", ("a",))
    with pytest.raises(forebay.UsageError, match="outside of the call"):
        kept[0].set(1)


def test_shorthands(job, workers):
    def count(key, word, state):
        state.set(state.get_or_default(0) + 1)
        return key, state.get()

    def recent(key, word, time, seen):
        seen.insert(time, None, time + seconds(3))
        return key, len(seen)

    rows = [{"word": word, "t": at(n)} for n, word in enumerate("abaaba")]
    words = job.from_list("words", rows).event_time("t", seconds(0)).key_by("word")
    counts = words.stateful_map("counts", count).collect("a")
    recents = words.ttl_map("recents", recent).collect("b")
    updates = words.update_by_key("updates", lambda new, old: (old or 0) + len(new)).collect("c")
    firsts = words.deduplicate("firsts", seconds(3)).collect("d")
    job.run(workers=workers)
    assert sorted(counts) == [("a", 1), ("a", 2), ("a", 3), ("a", 4), ("b", 1), ("b", 2)]
    assert sorted(recents) == [("a", 1), ("a", 2), ("a", 2), ("a", 2), ("b", 1), ("b", 1)]
    assert dict(sorted(updates)) == {"a": 4, "b": 2}
    assert sorted(row["t"] for row in firsts) == [at(0), at(1), at(3), at(4)]


def test_worker_lists_are_shared_out_at_a_rescale(tmp_path):
    class Hold(forebay.WorkerHandler):
        def on_event(self, event, entries, out):
            entries.append(event)

        def on_finish(self, entries, out):
            for entry in entries:
                out.emit(entry)

    for workers, count, at_end in [(2, 50, "pause"), (3, 100, "pause"), (1, 150, "finish")]:
        job = Job()
        results = job.from_list("n", range(count)).process_per_worker("h", Hold()).collect("r")
        job.run(state=tmp_path, workers=workers, at_end=at_end)
    assert sorted(results) == list(range(150))


def test_an_event_sees_the_rules_up_to_its_time(job, workers):
    class Price(forebay.BroadcastHandler):
        def on_rule(self, rule, rules):
            rules["price"] = rule

        def on_event(self, event, rules, out):
            out.emit((event, rules.get("price")))

    rules = job.from_list("rules", [10, 20]).event_time(at, seconds(0))
    events = job.from_list("events", [5, 15, 25]).event_time(at, seconds(0))
    results = events.process_broadcast("priced", rules, Price()).collect("results")
    job.run(workers=workers)
    assert sorted(results) == [(5, None), (15, 10), (25, 20)]


def version(kind, name="step"):
    job = Job()

    def report(event, state, ctx):
        ctx.emit(state.or_insert_with(lambda: kind(1)))

    job.read("in", job.input()).key_by().apply(name, report).write("out", job.output())
    return job


def test_a_class_may_gain_a_field_with_a_default():
    @dataclass
    class Total:
        count: int

    rig = Rig(version(Total))
    rig.push("in", "a")
    rig.output("out")

    @dataclass
    class Total:
        count: int
        note: str = "new"

    newer = version(Total, "renamed")
    newer.rename_step("step", "renamed")
    rig.upgrade(newer)
    rig.push("in", "a")
    assert rig.output("out") == [Total(1, "new")]


def test_a_lost_field_is_refused_until_it_is_migrated(tmp_path):
    def run(kind, items, migrate=None):
        job = Job()
        report = lambda event, state, ctx: ctx.emit(state.or_insert_with(lambda: kind(7)))  # noqa: E731
        results = job.from_list("in", items).key_by().apply("step", report).collect("out")
        if migrate:
            job.migrate("step", "state", "cents", migrate)
        job.run(state=tmp_path, at_end="pause", on_error="divert")
        return list(results)

    @dataclass
    class Money:
        euros: int

    run(Money, "a")

    @dataclass
    class Money:
        cents: int

    with pytest.raises(forebay.StateError, match=r"Money\.euros is stored, but"):
        run(Money, "aa")
    assert run(Money, "aa", lambda old: Money(old["euros"] * 100)) == [Money(700)]
