"""Nexmark's queries as races, each of which starts out with DuckDB's answer."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import build, inputs
from ..contenders import python
from ..model import BENCH, CACHE, BenchError, Options, Work
from ..race import Race

QUERIES = (0, 1, 2, 3, 4, 5, 7, 8, 9, 11, 15, 17, 18, 19, 20)
FOLDER = BENCH / "nexmark"


def chosen(options: Options, known: Sequence[int] = QUERIES) -> list[int]:
    if unknown := options.queries - set(known):
        raise BenchError(
            f"--queries: this benchmark has no query {', '.join(map(str, sorted(unknown)))}. "
            f"Choose from {', '.join(map(str, known))}."
        )
    return [query for query in known if not options.queries or query in options.queries]


def memory_mib(events: int) -> int:
    """Forebay's budget, and Flink's heap or RocksDB's memory."""
    return max(2048, events // 1_000_000 * 1024)


def work(query: int, events: int, commit_seconds: int = 1) -> Work:
    name = f"nexmark-q{query}" + (f"-{commit_seconds}s" if commit_seconds != 1 else "")
    files = {"--input": inputs.nexmark(events)}
    return Work(name, "nexmark", files, events, ("--query", str(query)), commit_seconds)


def races(
    queries: Sequence[int], events: int, options: Options, commit_seconds: int = 1
) -> dict[int, Race]:
    found = {query: Race(work(query, events, commit_seconds), options) for query in queries}
    for query, digest in _answers(inputs.nexmark(events), queries).items():
        found[query].digests["duckdb"] = digest
    return found


def _answers(events: Path, queries: Sequence[int]) -> dict[int, str]:
    """Digests, kept beside the input until the queries or the way to digest change."""
    sources = (FOLDER / "queries.sql", BENCH / "tools/src/digest.rs", BENCH / "Cargo.lock")
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    # The digest's hash function may change with the compiler.
    version.update(build.call(["rustc", "--version"]).encode())
    kept = {query: events.with_suffix(f".q{query}-{version.hexdigest()[:8]}") for query in queries}
    if missing := [query for query, path in kept.items() if not path.exists()]:
        oracle, tool = python.interpreter("duckdb"), build.crate("bench-tools")
        build.announce("working out the answers with DuckDB")
        with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
            build.call([oracle, FOLDER / "oracle.py", events, folder, *map(str, missing)])
            for query in missing:
                kept[query].write_text(build.call([tool, "digest", f"{folder}/q{query}.jsonl"]))
    return {query: path.read_text().strip() for query, path in kept.items()}
