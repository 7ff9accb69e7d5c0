"""Kernel: finds the face of a wall on which a lidar's return most likely lies.

A face is the side of a solid cell that has a cell beside it which is not solid. A beam can only
strike a face that is turned toward it, so the far side of a thin wall is never taken for the near.
"""

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, floor, fmax, fmin, sqrt

Face = cython.struct(
    squared_distance=cython.double,
    to_point_u=cython.double,
    to_point_v=cython.double,
    normal_u=cython.double,
    normal_v=cython.double,
)


def nearest_faces(
    cells: cython.schar[:, :],
    lethal: cython.int,
    points: cython.double[:, ::1],
    beams: cython.double[:, ::1],
    reach: cython.double,
) -> np.ndarray:
    """Return (distance, normal's u, normal's v) of the nearest face to each (u, v) point.

    `beams` holds the direction in which each point was seen, and cells from `lethal` up are solid.
    Distances are in cells: negative behind the face, and infinite with no face within `reach`. The
    normal is the direction in which the distance grows.
    """
    result = np.zeros((points.shape[0], 3))
    found: cython.double[:, ::1] = result
    at: cython.Py_ssize_t
    with cython.nogil:
        for at in range(points.shape[0]):
            face: Face = _nearest(
                cells, lethal, points[at, 0], points[at, 1], beams[at, 0], beams[at, 1], reach
            )
            distance: cython.double = sqrt(face.squared_distance)
            if not distance <= reach:
                found[at, 0] = INFINITY
            elif distance == 0:
                found[at, 1] = face.normal_u
                found[at, 2] = face.normal_v
            else:
                if face.to_point_u * face.normal_u + face.to_point_v * face.normal_v < 0:
                    distance = -distance
                found[at, 0] = distance
                found[at, 1] = face.to_point_u / distance
                found[at, 2] = face.to_point_v / distance
    return result


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _nearest(
    cells: cython.schar[:, :],
    lethal: cython.int,
    u: cython.double,
    v: cython.double,
    beam_u: cython.double,
    beam_v: cython.double,
    reach: cython.double,
) -> Face:
    """Search the cells round a point in square rings, until none farther out can be nearer."""
    best: Face = Face(INFINITY, 0, 0, 0, 0)
    if not (-reach <= u <= cells.shape[1] + reach and -reach <= v <= cells.shape[0] + reach):
        return best
    own_row: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, floor(v))
    own_column: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, floor(u))
    # The beam can strike the faces on these sides of a cell.
    side_u: cython.int = -1 if beam_u > 0 else 1
    side_v: cython.int = -1 if beam_v > 0 else 1
    ring: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    while ring - 1 <= fmin(reach, sqrt(best.squared_distance)):
        for row in range(own_row - ring, own_row + ring + 1):
            is_whole_row: cython.bint = fabs(row - own_row) == ring
            column = own_column - ring
            while column <= own_column + ring:
                if _is_solid(cells, lethal, row, column):
                    if not _is_solid(cells, lethal, row, column + side_u):
                        face_u: cython.double = column + 0.5 + 0.5 * side_u
                        face_v: cython.double = fmax(row, fmin(v, row + 1))
                        best = _nearer(best, u - face_u, v - face_v, side_u, 0)
                    if not _is_solid(cells, lethal, row + side_v, column):
                        face_u = fmax(column, fmin(u, column + 1))
                        face_v = row + 0.5 + 0.5 * side_v
                        best = _nearer(best, u - face_u, v - face_v, 0, side_v)
                column += 1 if is_whole_row else 2 * ring
        ring += 1
    return best


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _nearer(
    best: Face,
    to_point_u: cython.double,
    to_point_v: cython.double,
    normal_u: cython.double,
    normal_v: cython.double,
) -> Face:
    squared_distance: cython.double = to_point_u * to_point_u + to_point_v * to_point_v
    if squared_distance < best.squared_distance:
        return Face(squared_distance, to_point_u, to_point_v, normal_u, normal_v)
    return best


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_solid(
    cells: cython.schar[:, :], lethal: cython.int, row: cython.Py_ssize_t, column: cython.Py_ssize_t
) -> cython.bint:
    is_on_map: cython.bint = 0 <= row < cells.shape[0] and 0 <= column < cells.shape[1]
    return is_on_map and cells[row, column] >= lethal
