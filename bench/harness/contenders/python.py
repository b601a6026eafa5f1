"""Forebay's Python package, and its peers in that language."""

import shutil
import sys
from functools import cache
from pathlib import Path

from .. import build
from ..model import BENCH, CACHE, ROOT, Contender, Work

PEERS = BENCH / "peers" / "python"
PACKAGES = {
    "bytewax": "bytewax==0.21.1",
    "duckdb": "duckdb==2.0.1",
    "pyflink": "apache-flink==2.3.0",
    "quix": "quixstreams==3.28.1",
}
# The peers keep all their state in memory too.
ROOMY = "8GiB"


@cache
def _package() -> Path:
    build.announce("building the Python package")
    cargo = ["cargo", "build", "--quiet", "--release", "-p", "forebay-python"]
    build.call(["env", f"PYO3_PYTHON={sys.executable}", *cargo])
    package = CACHE / "python" / "forebay"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "python" / "forebay", package, ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(ROOT / "target" / "release" / "libforebay_native.so", package / "_native.so")
    return package.parent


@cache
def interpreter(peer: str) -> str:
    """Each peer has an environment of its own, since their requirements clash."""
    if peer not in PACKAGES:
        return sys.executable
    python = CACHE / "venv" / peer / "bin" / "python"
    build.announce(f"installing {peer}")
    if not python.exists():
        build.call([sys.executable, "-m", "venv", python.parents[1]])
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    build.call([python, *pip, PACKAGES[peer], "orjson"])
    return str(python)


def example(job: str) -> list[str]:
    program = ROOT / "examples" / "python" / f"{job}.py"
    return ["env", f"PYTHONPATH={_package()}", sys.executable, str(program)]


def forebay(count: int, memory: str = ROOMY, runs: int = 3, name: str = "") -> Contender:
    """`count` worker processes on as many cores."""

    def prepare(work: Work) -> list[str]:
        return [
            *example(work.job),
            *work.arguments(),
            *("--workers", str(count), "--commit-every", f"{work.commit_seconds}s"),
            *("--memory", memory),
        ]

    return Contender(f"forebay-{name or count}", count, prepare, runs)


def program(peer: str) -> list[str]:
    folder = Path(interpreter(peer)).parent
    # PyFlink looks for its interpreter on the path.
    java = "JVM_ARGS=-XX:+UseParallelGC -Xms4g -Xmx4g"
    path = f"PATH={folder}:/usr/bin:/bin"
    return ["env", path, java, interpreter(peer), str(PEERS / f"on_{peer}.py")]


def peer(system: str, setup: str = "", cores: int = 2, runs: int = 1) -> Contender:
    def prepare(work: Work) -> list[str]:
        settings = ["--setup", setup, "--commit-seconds", str(work.commit_seconds)]
        return [*program(system), work.job, *work.arguments(), *settings]

    return Contender(f"{system}-{setup}" if setup else system, cores, prepare, runs)
