"""Run the command as ``python -m proxfuse.problems.cli``."""

from . import main

if __name__ == "__main__":
    main()
