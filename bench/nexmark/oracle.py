"""Writes the right answer to each query as FOLDER/qN.jsonl: oracle.py INPUT FOLDER N..."""

import sys
from pathlib import Path

import duckdb

events, folder, *queries = sys.argv[1:]
with duckdb.connect(config={"temp_directory": folder, "preserve_insertion_order": False}) as oracle:
    oracle.execute("SET VARIABLE input = ?", [events])
    oracle.execute(Path(__file__).with_name("queries.sql").read_text())
    for query in map(int, queries):
        path = Path(folder, f"q{query}.jsonl")
        oracle.execute(f"COPY q{query} TO ? (FORMAT json)", [str(path)])
