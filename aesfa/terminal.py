"""What the command line and the trainer's command line share."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from aesfa import defaults
from aesfa.errors import AesfaError, AesfaWarning

INTERRUPTED = 130


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default=defaults.DEVICE, help="%(default)s (default), cuda, cuda:N, mps or cpu")


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for work done and work in all. The bar appears only if the work lasts."""
    with tqdm(unit=unit, delay=1, leave=False, mininterval=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


def complain(error: object) -> None:
    """One line, whatever characters a file's name has."""
    print("aesfa:", "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error)), file=sys.stderr)


def exit_status(command: Callable[[], int]) -> int:
    """Runs a command, turning the failures that are the user's to fix into one line."""
    try:
        with warnings.catch_warnings(category=AesfaWarning, action="default"):
            warnings.showwarning = lambda message, *_, **__: complain(message)
            return command()
    except AesfaError as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return INTERRUPTED
