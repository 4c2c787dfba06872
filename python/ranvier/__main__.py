"""`python -m ranvier` is the `ranvier` command."""

import sys

from ranvier.cli import main

if __name__ == "__main__":
    sys.exit(main())
