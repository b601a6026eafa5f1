"""The JVM that Java peers run on."""

import os
import re
from functools import cache
from pathlib import Path

from .. import build

OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:+UseTransparentHugePages",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    # Only JDK 25 and later know compact headers.
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseCompactObjectHeaders",
)


def command(peer: str, heap_mib: int) -> list[str]:
    """Builds a peer, and gives its command up to the main class."""
    heap = (f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m", f"-Xmn{heap_mib // 3}m")
    return [_program(), *OPTIONS, *heap, "-cp", build.maven(peer)]


@cache
def _program() -> str:
    """`JAVA_HOME`, or else the newest JDK installed, since newer ones are faster."""
    installed = [
        (int(found[1]), str(release.parent))
        for release in Path("/usr/lib/jvm").glob("*/release")
        if (found := re.search(r'JAVA_VERSION="(\d+)', release.read_text()))
    ]
    home = os.environ.get("JAVA_HOME") or max(installed, default=(0, ""))[1]
    java = str(Path(home, "bin", "java")) if home else "java"
    print(f"Java peers run on {build.call([java, '--version']).splitlines()[0]}", flush=True)
    return java
