"""What the command line and the trainer's command line share."""

import argparse
import sys
from collections.abc import Callable

from aesfa.errors import AesfaError

INTERRUPTED = 130


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def complain(error: object) -> None:
    """One line, whatever characters a file's name has."""
    print("aesfa:", "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error)), file=sys.stderr)


def exit_status(command: Callable[[], int]) -> int:
    """Runs a command, turning the failures that are the user's to fix into one line."""
    try:
        return command()
    except AesfaError as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return INTERRUPTED
