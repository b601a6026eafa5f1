"""Builds each program once per invocation, and never while another is being timed."""

import os
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .model import BENCH, CACHE, ROOT, BenchError


def call(command: Sequence[str | Path], folder: Path = ROOT, quiet: bool = False) -> str:
    """Runs an untimed command and gives what it printed, with its standard error if `quiet`."""
    words = [str(word) for word in command]
    errors = subprocess.STDOUT if quiet else None
    try:
        done = subprocess.run(
            words, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True, check=False
        )
    except FileNotFoundError:
        raise BenchError(f"{words[0]} is missing. Install it, or narrow --only.") from None
    if done.returncode != 0:
        raise BenchError(f"`{' '.join(words)}` failed.\n{done.stdout}")
    return done.stdout


def announce(message: str) -> None:
    print(f"  {message}", file=sys.stderr, flush=True)


@cache
def example(job: str, features: str = "") -> Path:
    """One of Forebay's examples."""
    if folder := os.environ.get("FOREBAY_EXAMPLES"):
        program = Path(folder, job).resolve()
        if not program.exists():
            raise BenchError(f"{program} is missing. Build it, or unset FOREBAY_EXAMPLES.")
        print(f"Forebay is {program}, as FOREBAY_EXAMPLES says.", flush=True)
        return program
    announce(f"building the example {job}")
    target = ROOT / "target"
    cargo = ["cargo", "build", "--quiet", "--release", "--features", features]
    call([*cargo, "--target-dir", target, "--example", job])
    return target / "release" / "examples" / job


@cache
def crate(package: str) -> Path:
    """The program of a package in this folder's Cargo workspace."""
    announce(f"building {package}")
    target = CACHE / "cargo"
    call(["cargo", "build", "--quiet", "--release", "--target-dir", target, "-p", package], BENCH)
    return target / "release" / package


@cache
def maven(peer: str) -> str:
    """The class path of a Java peer, whose pom.xml builds into the cache."""
    announce(f"building {peer}")
    call(["mvn", "-q", "-B", "compile", "dependency:build-classpath"], BENCH / "peers" / peer)
    libraries = (CACHE / peer / "classpath").read_text().strip()
    return f"{CACHE / peer / 'classes'}{os.pathsep}{libraries}"
