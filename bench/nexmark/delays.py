"""Prints how many rows count, and the p50 and p99 of their delays in seconds.

The argument names a JSON file. `files` gives the second at which each output file appeared, and
`cause` is SQL on `columns` for the time of the event that completes a row. Second 0 has an
event at `start`, and event time went at `speed` times the clock's. Rows count if their cause was
due `between` two seconds.
"""

import json
import sys
from pathlib import Path

import duckdb

run = json.loads(Path(sys.argv[1]).read_text())
duckdb.execute("SET enable_progress_bar = false")
figures = duckdb.execute(
    f"""
    WITH files AS (SELECT unnest($names) AS filename, unnest($seconds) AS appeared),
    results AS (
      SELECT appeared, (epoch({run["cause"]}) - $start) / $speed AS due
      FROM read_json($names, filename = true, columns = $columns) JOIN files USING (filename)
    )
    SELECT count(*), quantile_disc(appeared - due, 0.5), quantile_disc(appeared - due, 0.99)
    FROM results
    WHERE due BETWEEN $first AND $last
    """,
    {
        "names": list(run["files"]),
        "seconds": list(run["files"].values()),
        "columns": dict.fromkeys(run["columns"], "TIMESTAMP"),
        "start": run["start"],
        "speed": run["speed"],
        "first": run["between"][0],
        "last": run["between"][1],
    },
).fetchall()
print(json.dumps(figures[0]))
