"""The studio: `python app.py` is `aesfa app`."""

import sys

from aesfa.cli import main

if __name__ == "__main__":
    sys.exit(main(["app", *sys.argv[1:]]))
