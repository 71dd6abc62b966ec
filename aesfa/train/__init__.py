"""The trainer: `python -m aesfa.train --help`."""
