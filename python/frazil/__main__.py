"""The `frazil` command of the wheel."""

import os
import sys

from frazil._program import program


def main() -> None:
    os.execv(program(), ["frazil", *sys.argv[1:]])


if __name__ == "__main__":
    main()
