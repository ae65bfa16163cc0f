"""The `kentroid` command. It loads neither NumPy nor scikit-learn."""

import signal
import sys

from kentroid import _native


def main() -> int:
    # Python's handler only sets a flag, which nothing would read until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["kentroid", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
