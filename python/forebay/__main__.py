"""The `forebay` command, which `python -m forebay` runs too."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would wait for the native code to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.program(["forebay", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
