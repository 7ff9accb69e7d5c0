"""`python -m astar_planner` is the `astar-planner` command."""

import sys

from astar_planner.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
