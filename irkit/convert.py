"""`python -m irkit.convert`: see `irkit.commands.convert`."""

import sys

from irkit.commands.launch import launch

if __name__ == "__main__":
    sys.exit(launch("convert"))
