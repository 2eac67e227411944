"""`python -m vorq_fast` is the `vorq-fast` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
