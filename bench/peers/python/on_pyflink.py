"""PyFlink, with parsing left to Java. Its set-up is `thread`, `process` or `sql`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson
from common import DELAY_SECONDS, WINDOW_SECONDS, flags, results_in, total_row, window_row
from pyflink.common import Configuration, Encoder, Time, Types
from pyflink.datastream import (
    AggregateFunction,
    KeyedProcessFunction,
    ProcessWindowFunction,
    StreamExecutionEnvironment,
)
from pyflink.datastream.connectors.file_system import (
    BucketAssigner,
    FileSink,
    OutputFileConfig,
    RollingPolicy,
)
from pyflink.datastream.state import ValueStateDescriptor
from pyflink.datastream.window import TumblingEventTimeWindows
from pyflink.table import StreamTableEnvironment

PAIR = Types.TUPLE([Types.LONG(), Types.LONG()])
END_OF_TIME = 2**63 - 2
Total = tuple[int, int]


class Totals(KeyedProcessFunction):  # type: ignore[misc]
    """Python has no hook for the end of input, so each user gets one timer."""

    def open(self, context: Any) -> None:
        self.total = context.get_state(ValueStateDescriptor("total", PAIR))

    def process_element(self, event: Any, ctx: Any) -> None:
        total = self.total.value()
        if total is None:
            total = (0, 0)
            ctx.timer_service().register_event_time_timer(END_OF_TIME)
        self.total.update((total[0] + 1, total[1] + event[1]))

    def on_timer(self, _: int, ctx: Any) -> Iterator[str]:
        yield orjson.dumps(total_row(ctx.get_current_key(), *self.total.value())).decode()


class Add(AggregateFunction):  # type: ignore[misc]
    def create_accumulator(self) -> Total:
        return 0, 0

    def add(self, event: Any, total: Total) -> Total:
        return total[0] + 1, total[1] + event[1]

    def merge(self, total: Total, other: Total) -> Total:
        return total[0] + other[0], total[1] + other[1]

    def get_result(self, total: Total) -> Total:
        return total


class Report(ProcessWindowFunction):  # type: ignore[misc]
    def process(self, user: str, ctx: Any, totals: Iterable[Total]) -> Iterator[str]:
        for total in totals:
            yield orjson.dumps(window_row(user, ctx.window().start / 1000, *total)).decode()


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


asked, config = flags(), Configuration()
results = results_in(asked.output)
places = ["jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host"]
places += ["taskmanager.host", "rest.bind-address", "rest.address"]
for option, value in {
    **dict.fromkeys(places, "127.0.0.1"),
    "rest.bind-port": 0,
    "restart-strategy.type": "none",
    "heartbeat.timeout": "30min",
    "source.reader.close.timeout": "50",
    "parallelism.default": 2,
    "pipeline.object-reuse": "true",
    "execution.checkpointing.interval": f"{asked.commit_seconds}s",
    "execution.checkpointing.dir": asked.state.as_uri(),
    "table.local-time-zone": "UTC",
    "python.executable": sys.executable,
    "python.execution-mode": "process" if asked.setup == "process" else "thread",
    # Windows in process mode fail without metrics.
    "python.metric.enabled": asked.setup == "process" and asked.job == "windows",
    "python.fn-execution.bundle.size": 100_000,
    "python.state.cache-size": 2_000_000,
}.items():
    config.set_string(option, str(value))
env = StreamExecutionEnvironment.get_execution_environment(config)
env.add_python_file(str(Path(__file__).with_name("common.py")))
tables = StreamTableEnvironment.create(env)
as_json = (
    "'connector' = 'filesystem', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'"
)
watermark = f", watermark for `time` as `time` - interval '{DELAY_SECONDS}' second"
tables.execute_sql(
    f"""create table events (`user` string, amount bigint, `time` timestamp_ltz(3)
    {watermark if asked.job == "windows" else ""})
    with ({as_json}, 'path' = {quoted(asked.input)})"""
)

if asked.setup == "sql":
    tables.execute_sql(
        f"""create table results with ({as_json}, 'path' = {quoted(results)}) as
        select `user`, cast(window_start as timestamp_ltz(3)) as `start`,
            cast(window_end as timestamp_ltz(3)) as `end`, count(*) as `count`, sum(amount) as `sum`
        from tumble(table events, descriptor(`time`), interval '{WINDOW_SECONDS}' second)
        group by `user`, window_start, window_end"""
    ).wait()
    for part in list(results.glob("part-*")):
        part.rename(part.with_suffix(".jsonl"))
else:
    columns = "`user`, amount" + (", `time`" if asked.job == "windows" else "")
    events = tables.to_data_stream(tables.sql_query(f"select {columns} from events"))
    by_user = events.key_by(lambda event: event[0], Types.STRING())
    if asked.job == "totals":
        rows = by_user.process(Totals(), Types.STRING())
    else:
        windows = by_user.window(TumblingEventTimeWindows.of(Time.seconds(WINDOW_SECONDS)))
        rows = windows.aggregate(Add(), Report(), PAIR, Types.STRING())
    rows.sink_to(
        FileSink.for_row_format(str(results), Encoder.simple_string_encoder())
        .with_bucket_assigner(BucketAssigner.base_path_bucket_assigner())
        .with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy())
        .with_output_file_config(OutputFileConfig.builder().with_part_suffix(".jsonl").build())
        .build()
    )
    env.execute()
