"""Programs written for Flow's own Python SDK, each against a plain model."""

import json
import random
import signal
import sys
import uuid
from collections import Counter

import psycopg
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from conftest import FOREBAY, HERE, service, wait_until
from specs import (
    key,
    pipeline,
    queue,
    reader,
    schema,
    sinks,
    source,
    states,
    table,
    timed,
    transform,
    word_count,
)

START = 1_700_000_000


def some_words(count, seed=1):
    pick = random.Random(seed)
    return [f"wörd {pick.randrange(50)}" for _ in range(count)]


def running_counts(words):
    totals = Counter(words)
    return sorted(((word, n + 1) for word in totals for n in range(totals[word])), key=repr)


def test_word_count_keeps_its_state_across_runs_and_worker_counts(folder):
    first, second = some_words(1500), some_words(1500, seed=2)
    folder.write("pipeline.yson", word_count())
    folder.write_rows("words.jsonl", ({"word": word} for word in first))
    folder.run("word_count", "--input", "words.jsonl", "--at-end", "pause")
    folder.write_rows("words.jsonl", ({"word": word} for word in second), mode="a")
    folder.run("word_count", "--input", "words.jsonl", workers=1)
    assert folder.tuples("out/counter.counts") == running_counts(first + second)


def test_a_state_may_be_added_between_runs_but_not_lost_or_rekeyed(folder):
    def run_with(status, **changes):
        spec = word_count()
        spec["spec"]["computations"]["counter"].update(changes)
        folder.write("pipeline.yson", spec)
        folder.write_rows("words.jsonl", [{"word": "a"}], mode="a")
        flags = ["--input", "words.jsonl", "--at-end", "pause"]
        return folder.run("word_count", *flags, status=status, workers=1)

    run_with(0)
    assert '"count"' in run_with(1, parameters=states("other"))
    assert "keys of (word string)" in run_with(1, group_by_schema=[])
    run_with(0, parameters=states("another", "count"))
    assert folder.tuples("out/counter.counts") == running_counts(["a"] * 4)


def test_the_sdks_launcher_starts_forebay_as_its_flow_bin(folder):
    words = some_words(100)
    folder.write("pipeline.yson", {**word_count(), "vanilla": {"enable": True, "pool": "any"}})
    places = {"//queues/words": {"place": "words.csv"}, "counter/counts": {"place": "counts"}}
    folder.write("mapping.yson", {"queues": places})
    (folder.path / "words.csv").write_text("".join(f"1,{word}\n" for word in ["word", *words]))
    program = [sys.executable, HERE / "programs/word_count.py"]
    launcher = folder.spawn(
        [*program, "--config", "pipeline.yson", "--flow-bin", FOREBAY],
        FOREBAY_FLAGS="--state kept --workers 1",
        PATH=sys.executable.rpartition("/")[0],
    )
    folder.finish(launcher)
    assert folder.tuples("counts") == running_counts(words)
    assert (folder.path / "kept").is_dir()


def shuffle(folder, events, **binding):
    columns = schema(shard="uint64", value="string", amount="int64")
    passthrough = {
        "computation_class_name": "NYT::NFlow::TSwiftPassthroughComputation",
        "group_by_schema": key(shard="uint64"),
        "input_stream_ids": ["parsed"],
        "output_stream_ids": ["shuffled"],
    }
    reducer = transform(
        ["parsed", "shuffled"], [], key(value="string"), external_state_managers=table("sums")
    )
    computations = {"reducer": reducer, "shuffle": passthrough, "parser": source("raw", ["parsed"])}
    folder.write(
        "pipeline.yson", pipeline(computations, {"parsed": columns, "shuffled": columns[:0:-1]})
    )
    sums = {"schema": [*key(value="string"), *schema(count="int64", sum="int64")], **binding}
    raw = {"place": "raw.jsonl", "schema": schema(data="string")}
    folder.write(
        "mapping.yson", {"queues": {"//queues/raw": raw}, "tables": {"//tables/sums": sums}}
    )
    folder.write_rows("raw.jsonl", ({"data": json.dumps(event)} for event in events))


def some_amounts(count):
    pick = random.Random(3)
    return [
        {"shard": pick.getrandbits(64), "value": value, "amount": pick.choice([-7, 2, 2**40])}
        for value in some_words(count)
    ]


def doubled_sums(events):
    """Each event reaches the reducer by two ways."""
    counts, sums = Counter(), Counter()
    for event in events:
        counts[event["value"]] += 2
        sums[event["value"]] += 2 * event["amount"]
    return sorted((value, counts[value], sums[value]) for value in counts)


def test_shuffle_sums_into_a_table_that_it_creates(folder):
    events = some_amounts(1500)
    shuffle(folder, events)
    folder.run("shuffle", "--at-end", "pause")
    assert sorted(folder.query("SELECT * FROM sums")) == doubled_sums(events)

    cleared = {**events[0], "amount": 0}
    folder.write_rows("raw.jsonl", [{"data": json.dumps(cleared)}], mode="a")
    folder.run("shuffle")
    rest = [event for event in events if event["value"] != cleared["value"]]
    assert sorted(folder.query("SELECT * FROM sums")) == doubled_sums(rest)


def test_shuffle_sums_into_postgresql(folder):
    events, url, name = some_amounts(300), service("postgres"), f"sums_{uuid.uuid4().hex}"
    shuffle(folder, events, database=url, table=name)
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(f"CREATE TABLE {name} (value TEXT PRIMARY KEY, count INT, sum BIGINT)")
        try:
            folder.run("shuffle")
            rows = database.execute(f"SELECT * FROM {name}").fetchall()
        finally:
            database.execute(f"DROP TABLE {name}")
    assert sorted(rows) == doubled_sums(events)


def test_a_queue_may_be_a_kafka_topic(folder):
    words, broker, name = some_words(300), service("kafka"), f"words-{uuid.uuid4().hex}"
    admin, topic = AdminClient({"bootstrap.servers": broker}), f"kafka://{broker}/{name}"
    admin.create_topics([NewTopic(name, 2)])[name].result()
    copy = pipeline({"copy": reader("words", sinks=sinks("words"))}, {"words": schema(word="utf8")})
    del copy["spec"]["resources"]
    folder.write("copy.yson", copy)
    folder.write("to-topic.yson", {"queues": {"copy/words": {"place": topic}}})
    folder.write_rows("words.jsonl", ({"word": word} for word in words))
    flags = ["--mapping", "to-topic.yson", "--input", "words.jsonl"]
    folder.finish(folder.spawn([FOREBAY, "run", "copy.yson", *flags]))

    spec = word_count()
    spec["spec"]["computations"]["reader"]["source_streams"] = queue("words", finite=True)
    folder.write("pipeline.yson", spec)
    folder.write("mapping.yson", {"queues": {"//queues/words": {"place": topic}}})
    folder.run("word_count")
    assert folder.tuples("out/counter.counts") == running_counts(words)


def test_state_and_queues_may_be_on_s3(folder):
    root = f"s3://forebay/flow-{uuid.uuid4().hex}"
    server = {
        "AWS_ENDPOINT_URL": service("s3"),
        "AWS_ACCESS_KEY_ID": "forebay",
        "AWS_SECRET_ACCESS_KEY": "forebay-test-secret",
    }
    copy = pipeline({"copy": reader("words", sinks=sinks("words"))}, {"words": schema(word="utf8")})
    del copy["spec"]["resources"]
    folder.write("copy.yson", copy)
    folder.write("pipeline.yson", word_count())
    pause, words = ["--at-end", "pause"], some_words(200)
    upload = ["--input", "words.jsonl", "--output", root, "--state", "copied", *pause]
    count = ["--input", f"{root}/copy.words", "--state", f"{root}/state", *pause]
    for half in (words[:100], words[100:]):
        folder.write_rows("words.jsonl", ({"word": word} for word in half), mode="a")
        folder.finish(folder.spawn([FOREBAY, "run", "copy.yson", *upload], **server))
        folder.finish(folder.start("word_count", *count, workers=1, **server))
    assert folder.tuples("out/counter.counts") == running_counts(words)
    assert not (folder.path / "s3:").exists() and not (folder.path / "state").exists()


def test_lookup_join_reads_a_table_and_misses_as_nulls(folder):
    found = schema(name="string", is_member="boolean", discount="double")
    join = transform(
        ["orders"],
        ["enriched"],
        key(shop="string", customer="uint64"),
        external_state_joiners=table("customers"),
        sinks=sinks("enriched"),
    )
    streams = {
        "orders": schema(order="int64", customer="uint64", shop="string"),
        "enriched": [*schema(order="int64"), *found],
    }
    folder.write("pipeline.yson", pipeline({"reader": reader("orders"), "join": join}, streams))
    binding = {"database": "shops.db", "table": "people", "schema": found}
    folder.write("mapping.yson", {"tables": {"//tables/customers": binding}})
    columns = "customer INTEGER, shop TEXT, name TEXT, is_member BOOLEAN, discount REAL"
    folder.query(f"CREATE TABLE people ({columns}, PRIMARY KEY (customer, shop))", "shops.db")
    rows = "(1, 'a', 'Ann', 1, 0.5), (1, 'b', 'Bo', 0, NULL)"
    folder.query(f"INSERT INTO people VALUES {rows}", "shops.db")
    orders = [(1, "a"), (1, "b"), (2, "a"), (1, "a")]
    folder.write_rows(
        "orders.jsonl",
        ({"order": n, "customer": who, "shop": shop} for n, (who, shop) in enumerate(orders)),
    )
    folder.run("lookup_join", "--input", "orders.jsonl")
    assert folder.tuples("out/join.enriched") == [
        (0, "Ann", True, 0.5),
        (1, "Bo", False, None),
        (2, None, None, None),
        (3, "Ann", True, 0.5),
    ]


def wait_click_join(folder, count):
    """Writes the pipeline and its input, and gives the two outputs that it should have."""
    wait, pick = 90, random.Random(4)
    join = transform(
        ["shows", "clicks"],
        ["joined"],
        key(ad="string", shown="uint64"),
        parameters={"wait": wait},
        timer_streams={"closing": {}},
        external_state_managers=table("waiting"),
        sinks=sinks("joined"),
    )
    per_minute = transform(
        ["joined"],
        ["minutes"],
        key(minute="uint64"),
        parameters=states("shows"),
        timer_streams={"end": {}},
        sinks=sinks("minutes"),
    )
    computations = {
        "show_reader": reader("shows", watermark_strategy=timed("shown", "10s")),
        "click_reader": reader("clicks", watermark_strategy=timed("clicked", 10_000)),
        "join": join,
        "per_minute": per_minute,
    }
    streams = {
        "shows": schema(ad="string", shown="uint64", page="string"),
        "clicks": schema(ad="string", shown="uint64", clicked="uint64"),
        "joined": schema(ad="string", minute="uint64", page="string", clicked="uint64"),
        "minutes": schema(minute="uint64", shows="int64"),
    }
    folder.write("pipeline.yson", pipeline(computations, streams))
    queues = {f"//queues/{name}": {"place": f"{name}.jsonl"} for name in ("shows", "clicks")}
    tables = {"//tables/waiting": {"schema": schema(page="string", clicked="uint64")}}
    folder.write("mapping.yson", {"queues": queues, "tables": tables})

    shows, clicks, joined = [], [], []
    for number in range(count):
        ad = {"ad": f"ad {number}", "shown": START + number + pick.randrange(10)}
        clicked = pick.choice([None, ad["shown"] + pick.randrange(2 * wait)])
        if clicked:
            clicks.append({**ad, "clicked": clicked})
        if pick.random() < 0.9:
            shows.append({**ad, "page": f"/{number}"})
            in_time = clicked if clicked and clicked < ad["shown"] + wait else None
            joined.append((ad["ad"], ad["shown"] // 60, f"/{number}", in_time))
    folder.write_rows("shows.jsonl", shows)
    folder.write_rows("clicks.jsonl", sorted(clicks, key=lambda click: click["clicked"]))
    minutes = Counter(minute for _, minute, _, _ in joined)
    return sorted(joined, key=repr), sorted(minutes.items(), key=repr)


def test_wait_click_join_and_its_results_are_on_time_for_the_next_computation(folder):
    joined, minutes = wait_click_join(folder, 2000)
    folder.run("wait_click_join")
    assert folder.tuples("out/join.joined") == joined
    assert folder.tuples("out/per_minute.minutes") == minutes
    assert folder.query("SELECT * FROM waiting") == []


def distribute(folder, **parameters):
    parser = source(
        "raw",
        ["hits"],
        kind="Transform",
        parameters=states("rows"),
        watermark_strategy=timed("time"),
        source_streams=queue("raw", **parameters),
        sinks=sinks("hits"),
    )
    remind = transform(
        ["hits"],
        ["reminders"],
        key(name="string"),
        timer_streams={"later": {}},
        sinks=sinks("reminders"),
    )
    streams = {
        "hits": schema(name="string", time="uint64", number="int64"),
        "reminders": schema(name="string", set_at="uint64", due="uint64"),
    }
    folder.write("pipeline.yson", pipeline({"parser": parser, "remind": remind}, streams))
    raw = {"place": "raw", "schema": schema(name="string", time="uint64")}
    folder.write("mapping.yson", {"queues": {"parser/queue": raw}})


def hits(*pairs):
    return [{"name": name, "time": START + seconds} for name, seconds in pairs]


def test_an_undistributed_message_goes_nowhere_but_moves_the_watermark(folder):
    distribute(folder, finite=False)
    folder.write_rows("raw/a.jsonl", hits(("first", 0), ("second", 50), ("repeat", 120)))
    following = folder.start("distribute", "--commit-every", "50ms")
    wait_until(lambda: folder.rows("out/remind.reminders"))
    following.send_signal(signal.SIGTERM)
    assert "1 filtered" in folder.finish(following)
    assert [row["name"] for row in folder.rows("out/parser.hits")] == ["first", "second"]
    assert folder.tuples("out/remind.reminders") == [("first", START, START + 100)]


def test_a_sources_state_is_per_partition_and_late_messages_keep_their_time(folder):
    distribute(folder)
    folder.write_rows("raw/a.jsonl", hits(("a1", 500), ("repeat", 501), ("late", 7)))
    folder.write_rows("raw/b.jsonl", hits(("b1", 400), ("b2", 600)))
    folder.run("distribute")
    numbers = {row["name"]: row["number"] for row in folder.rows("out/parser.hits")}
    assert numbers == {"a1": 1, "late": 3, "b1": 1, "b2": 2}
    assert ("late", START + 7, START + 107) in folder.tuples("out/remind.reminders")


def test_two_processes_pass_a_sources_records_and_messages_between_them(folder):
    distribute(folder)
    parts = {part: [(f"{part}{n}", n) for n in range(300)] for part in "abcdef"}
    for part, pairs in parts.items():
        folder.write_rows(f"raw/{part}.jsonl", hits(*pairs))
    folder.run_as_two("distribute")
    everything = [pair for pairs in parts.values() for pair in pairs]
    numbers = sorted((row["name"], row["number"]) for row in folder.rows("out/parser.hits"))
    assert numbers == sorted((name, n + 1) for name, n in everything)
    reminders = ((name, START + n, START + n + 100) for name, n in everything)
    assert folder.tuples("out/remind.reminders") == sorted(reminders, key=repr)


def retries(folder, count, dynamic=None):
    client = transform(
        ["jobs", "responses"],
        ["requests", "totals"],
        key(user="string"),
        parameters=states("total"),
        key_visitor_streams={"report": {}},
        streams_dependency={"requests": ["jobs"]},
        sinks=sinks("totals"),
    )
    server = transform(
        ["requests"],
        ["responses"],
        key(job="int64"),
        parameters=states("request"),
        timer_streams={"retry": {"time_type": "current_time"}},
        allow_timer_self_dependency=True,
    )
    streams = {
        "jobs": schema(user="string", job="int64"),
        "requests": schema(job="int64", user="string"),
        "responses": schema(user="string", answer="int64"),
        "totals": schema(user="string", total="int64"),
    }
    computations = {"server": server, "client": client, "reader": reader("jobs")}
    folder.write("pipeline.yson", pipeline(computations, streams, dynamic))
    folder.write_rows("jobs.jsonl", ({"user": f"u{job % 7}", "job": job} for job in range(count)))
    return [(f"u{user}", sum(job**2 for job in range(user, count, 7))) for user in range(7)]


def test_a_cycle_with_clock_timers_drains_before_the_last_visit(folder):
    totals = retries(folder, 500)
    folder.run("retries", "--input", "jobs.jsonl")
    assert folder.tuples("out/client.totals") == totals


@pytest.mark.parametrize("order", [("sum", "wait"), ("wait", "sum")])
def test_a_cycles_last_timers_fire_in_time_order_before_its_last_visit(folder, order):
    timers = {"timer_streams": {"due": {}}}
    cycle = {
        "sum": transform(
            ["orders", "paid"],
            ["unpaid", "reports"],
            key(user="string"),
            parameters=states("sum"),
            key_visitor_streams={"last": {}},
            sinks=sinks("reports"),
            **timers,
        ),
        "wait": transform(["unpaid"], ["paid"], key(user="string", amount="int64"), **timers),
    }
    computations = {"reader": reader("orders", watermark_strategy=timed("time"))}
    computations |= {name: cycle[name] for name in order}
    amounts = schema(user="string", amount="int64")
    streams = {
        "orders": [*amounts, *schema(time="uint64")],
        "unpaid": amounts,
        "paid": amounts,
        "reports": schema(at="string", sum="int64"),
    }
    folder.write("pipeline.yson", pipeline(computations, streams))
    text = (folder.path / "pipeline.yson").read_text()
    assert text.index(f'"{order[0]}" = {{') < text.index(f'"{order[1]}" = {{')
    orders = ({"user": "a", "amount": amount, "time": START} for amount in (1, 10, 100))
    folder.write_rows("orders.jsonl", orders)
    folder.run("payments", "--input", "orders.jsonl")
    assert folder.tuples("out/sum.reports") == [("timer", 11), ("visit", 111)]


def test_visits_come_each_period(folder):
    schedule = {"key_visitor_streams": {"report": {"period": "100ms"}}}
    totals = retries(folder, 7, {"client": schedule})
    folder.start("retries", "--input", "jobs.jsonl", "--at-end", "follow", workers=1)

    def visited_thrice():
        visits = Counter(folder.tuples("out/client.totals"))
        return all(visits[total] >= 3 for total in totals) and visits

    assert sorted(wait_until(visited_thrice)) == totals


def test_a_batch_function_sees_at_most_the_rows_that_the_spec_allows(folder):
    spec = word_count(max_rows_per_batch=7)
    counter = transform(["words"], ["counts"], key(word="string"), "SwiftMap")
    spec["spec"]["computations"]["counter"] = {**counter, "sinks": sinks("counts")}
    folder.write("pipeline.yson", spec)
    folder.write_rows("words.jsonl", [{"word": "same"}] * 300)
    folder.run("batches", "--input", "words.jsonl")
    counts = [row["count"] for row in folder.rows("out/counter.counts")]
    assert (sum(counts), max(counts)) == (300, 7)


def test_every_type_passes_through_a_companion_unchanged(folder):
    columns = schema(text="string", whole="int64", large="uint64", real="double", flag="boolean")
    columns += [*schema(free="any"), {"name": "small", "type_v3": "int8"}]
    by = key(text="string", whole="int64")
    echo = transform(["rows"], ["echoes"], by, sinks=sinks("echoes"))
    streams = {"rows": columns, "echoes": [*columns, *schema(hash="uint64")]}
    folder.write("pipeline.yson", pipeline({"reader": reader("rows"), "echo": echo}, streams))
    empty = dict.fromkeys(column["name"] for column in columns)
    rows = [
        {**empty, "text": "abc", "whole": -1_000_000, "small": -128},
        {"text": 'é"\n', "whole": -(2**63), "large": 2**64 - 1, "real": 0.1, "flag": False}
        | {"free": {"é": [1, 1e300, "x", None, True]}, "small": 0},
        {**empty, "free": "text", "small": 127},
    ]
    folder.write_rows("rows.jsonl", rows)
    folder.run("batches", "--input", "rows.jsonl")
    echoes = sorted(folder.rows("out/echo.echoes"), key=lambda row: row["small"])
    hashes = [row.pop("hash") for row in echoes]
    assert echoes == rows
    # YTsaurus's own tests fix the hash of ("abc", -1000000).
    assert hashes[0] == 9_998_489_714_118_868_374
