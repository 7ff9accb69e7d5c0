"""Seeded trips of a few metres, each of which must go round something."""

import math

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph

from support import oracles

_ROOM_M, _SHORTEST_M, _LONGEST_M = 0.35, 1.5, 3.0


def trips(grid, count, seed=13):
    """Each is a start and then one goal or, for every third, two."""
    rng = np.random.default_rng(seed)
    clearance = ndimage.distance_transform_edt(np.pad(grid.cells == 0, 1))[1:-1, 1:-1]
    free = clearance * grid.resolution > _ROOM_M
    labels, _ = ndimage.label(free)
    free = labels == np.bincount(labels[free]).argmax()
    edges = oracles.graph(np.where(free, 0, 254), grid.resolution)

    def onward(cell):
        metres = csgraph.dijkstra(edges, directed=False, indices=cell, limit=_LONGEST_M)
        for end in rng.permutation(np.flatnonzero((metres > _SHORTEST_M) & (metres < np.inf)))[:50]:
            ends = [divmod(each, free.shape[1]) for each in (cell, end)]
            if not free[tuple(np.linspace(*ends, 200).astype(int).T)].all():
                return end
        return None

    def doubles_back(cells):
        """The stock controller stalls before a hairpin, whoever planned it."""
        metres = csgraph.dijkstra(edges, directed=False, indices=cells, limit=2 * _LONGEST_M)
        return metres[0, cells[-1]] < 0.85 * metres[range(len(cells) - 1), cells[1:]].sum()

    found = []
    while len(found) < count:
        cells = [rng.choice(np.flatnonzero(free))]
        while len(cells) < 2 + (len(found) % 3 == 2) and cells[-1] is not None:
            cells.append(onward(cells[-1]))
        if cells[-1] is not None and not doubles_back(cells):
            points = [oracles.centre(grid, divmod(cell, free.shape[1])) for cell in cells]
            found.append([(*point, rng.uniform(-math.pi, math.pi)) for point in points])
    return found
