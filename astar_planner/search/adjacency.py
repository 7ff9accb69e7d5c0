"""Kernel: a graph's rows and its heuristic, in the form that a search takes them.

These run for every edge and node, where Python's calls would cost more than the search does.
"""

from typing import Any

import cython
from cython.cimports.cpython.dict import PyDict_Values

_SHORT_ROW = cython.declare(cython.Py_ssize_t, 4)


@cython.final
@cython.cclass
class Steps:
    """The successor function of rows such as NetworkX's: {node: {neighbour: attributes}}."""

    _rows: Any
    _weight: Any
    _is_function: cython.bint
    _is_multigraph: cython.bint

    def __init__(self, rows: Any, weight: Any, is_multigraph: bool) -> None:
        self._rows = rows
        self._weight = weight
        self._is_function = callable(weight)
        self._is_multigraph = is_multigraph

    def of(self, node: Any) -> list[tuple[Any, Any]]:
        """Return a node's (neighbour, cost) pairs, without the edges whose weight is None."""
        steps: list[tuple[Any, Any]] = []
        row = self._rows[node]
        if type(row) is dict and len(row) > _SHORT_ROW:
            # This fetches all the attributes into the cache at once, rather than one by one.
            PyDict_Values(row)
        for other, data in row.items():
            if self._is_function:
                _add(steps, other, self._weight(node, other, data))
            elif self._is_multigraph:
                for parallel in data.values():
                    _add(steps, other, _attribute(parallel, self._weight))
            else:
                _add(steps, other, _attribute(data, self._weight))
        return steps


@cython.cfunc
@cython.inline
def _add(steps: list[tuple[Any, Any]], other: Any, cost: Any) -> cython.int:
    if cost is not None:
        steps.append((other, cost))
    return 0


@cython.cfunc
@cython.inline
def _attribute(attributes: Any, name: Any) -> object:
    if type(attributes) is dict:
        return cython.cast(dict, attributes).get(name, 1)
    return attributes.get(name, 1)


def toward(target: Any, heuristic: Any, source: Any) -> Any:
    """Return a heuristic of one node, made from NetworkX's `heuristic(node, target)`.

    It gives 0 for the source. NetworkX never asks for that estimate, so a table may lack it.
    """
    return lambda node: 0 if node is source else heuristic(node, target)
