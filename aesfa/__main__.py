import sys

from aesfa.cli import main

sys.exit(main())
