"""The 15-puzzle in the fewest moves, with IDA*: `python examples/fifteen_puzzle.py`.

It has 10^13 states. A* would keep every one that it meets, while IDA*'s memory is fixed.
"""

from collections.abc import Iterator
from itertools import pairwise

from astar_planner.search import ida_star

Board = tuple[int, ...]
"""The tiles, row by row. 0 is the gap."""

SIDE = 4
SOLVED = (*range(1, SIDE * SIDE), 0)
SHUFFLED = (5, 1, 4, 12, 13, 9, 7, 3, 14, 15, 0, 8, 6, 2, 11, 10)

PLACES = [divmod(place, SIDE) for place in range(SIDE * SIDE)]
APART = [[abs(row - r) + abs(column - c) for r, c in PLACES] for row, column in PLACES]
BESIDE = [[place for place, moves in enumerate(row) if moves == 1] for row in APART]


def slides(board: Board) -> Iterator[tuple[Board, int]]:
    gap = board.index(0)
    for place in BESIDE[gap]:
        tiles = list(board)
        tiles[gap], tiles[place] = tiles[place], 0
        yield tuple(tiles), 1


def manhattan(board: Board) -> int:
    """Consistent, since a move takes one tile one place nearer to its home at best."""
    return sum(APART[place][tile - 1] for place, tile in enumerate(board) if tile)


def main() -> None:
    found = ida_star(SHUFFLED, slides, lambda board: board == SOLVED, manhattan)
    print(f"{found.cost} moves, after {found.expanded} expansions")
    print("slide", *(after[board.index(0)] for board, after in pairwise(found.states)))


if __name__ == "__main__":
    main()
