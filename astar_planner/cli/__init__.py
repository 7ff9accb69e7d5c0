"""The `astar-planner` command."""
