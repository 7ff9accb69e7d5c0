"""Fits a lidar's sweep to the walls of the map.

This is the update of an iterated extended Kalman filter (Bell and Cathey 1993). Each return
measures its distance from the nearest face of a wall, as in point-to-line ICP (Censi 2008). A
return counts for less the farther off it is, by the weights of Geman and McClure, so people and
furniture that the map lacks do not pull on the pose. What the walls leave open, such as the place
along a bare corridor, stays as it was.
"""

import cmath
from typing import NamedTuple

import numpy as np

from astar_planner.control.odometry import Odometry
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.poses import Points, position
from astar_planner.sensing.walls import Walls

# The state. It begins with the robot's pose on the map, at the time of its newest odometry.
X, Y, YAW = range(3)
POSE = slice(0, 3)
# The true distance and turn, for each metre and radian of the odometry.
DISTANCE_GAIN, TURN_GAIN = 3, 4
# How many metres inside their cells the walls' real surfaces lie.
WALL_DEPTH = 5
# An error in the pose that is one scan's own, as from a noisy pose or a flaw in the map.
SCAN_ERROR = slice(6, 9)
# Each lidar then has two entries: the seconds by which its sweep's middle and its sweep's length
# differ from what its driver says.
COMMON_STATES = 9

MOST_RETURNS = 1000
"""More returns add nothing to a fit.

OpenBLAS would also spread a product of more rows, or a complex one, over threads that spin. On a
busy machine that is many times slower.
"""

# The standard deviation of a return's distance from its wall: in metres, and per metre of range.
_NOISE_M = 0.02
_NOISE_PER_METRE = 0.005
# Returns that lie side by side share the flaws of the map, so a scan counts as at most this many.
_INDEPENDENT_RETURNS = 60
# A return this many standard deviations from its wall has a quarter of the weight.
_OUTLIER_DEVIATIONS = 2.0
_LEAST_REACH_M = 0.15
_MOST_REACH_M = 0.5
_MOST_ROUNDS = 8
_SETTLED_M = 0.01
# A return is on its wall if it is within this many standard deviations of it.
_ON_WALL_DEVIATIONS = 2.5
# The standard deviation of a normal distribution, per median of its absolute values.
_DEVIATIONS_PER_MEDIAN = 1.48
# It takes this many returns on walls that face one way to pin the robot down that way.
_FEWEST_FACING = 2.0
_VELOCITY_WINDOW_S = 0.05
_BRISK_TURN_RATE = 0.25


class Belief(NamedTuple):
    """A state, and the covariance of its errors."""

    state: Floats
    covariance: Floats


class Placement(NamedTuple):
    """Where one state puts some beams of a sweep."""

    ends: Points
    origins: Points
    jacobian: Points
    """How each end moves with each entry of the state: (beams, entries)."""


class Sweep(NamedTuple):
    """Some beams of a scan as the robot saw them, and its odometry while it did."""

    ends: Points
    """In the robot's frame, each at the moment of its beam."""
    phases: Floats
    """Where each beam is in the scan, from -0.5 for the first to 0.5 for the last."""
    mount: complex
    """The lidar's position on the robot."""
    middle: float
    """The time of the sweep's middle, by its driver's account."""
    seconds: float
    """The sweep's length, by its driver's account."""
    timing_entry: int
    """The index in the state of the first of this lidar's two entries."""
    odometry: Odometry
    anchor: Pose
    """The odometry at the time of the state's pose."""

    def only(self, beams: np.ndarray) -> "Sweep":
        """Return a sweep of some of the beams."""
        return self._replace(ends=self.ends[beams], phases=self.phases[beams])

    def robot_poses(self, state: Floats, phases: Floats) -> tuple[Points, Floats]:
        """Return the robot's positions and yaws on the map, at some phases of the sweep."""
        lateness, stretch = state[self.timing_entry : self.timing_entry + 2]
        times = self.middle + lateness + (self.seconds + stretch) * phases
        points, yaws = self.odometry.poses_at(times)
        x, y, yaw = (state[POSE] + state[SCAN_ERROR]).tolist()
        to_map = cmath.rect(state[DISTANCE_GAIN], yaw - self.anchor[2])
        points = complex(x, y) + (points - position(self.anchor)) * to_map
        return points, yaw + state[TURN_GAIN] * (yaws - self.anchor[2])

    def placed(self, state: Floats) -> Placement:
        """Put each beam on the map, from where the robot was at that beam's own moment."""
        points, yaws = self.robot_poses(state, self.phases)
        headings = np.exp(1j * yaws)
        arms = self.ends * headings
        x, y, yaw = (state[POSE] + state[SCAN_ERROR]).tolist()
        jacobian = np.zeros((len(arms), len(state)), dtype=complex)
        jacobian[:, X] = 1
        jacobian[:, Y] = 1j
        jacobian[:, YAW] = 1j * (points + arms - complex(x, y))
        jacobian[:, SCAN_ERROR] = jacobian[:, POSE]
        jacobian[:, DISTANCE_GAIN] = points - complex(x, y)
        jacobian[:, TURN_GAIN] = 1j * (yaws - yaw) * arms
        jacobian[:, self.timing_entry] = 1j * self._telling_turn_rate(state) * arms
        jacobian[:, self.timing_entry + 1] = jacobian[:, self.timing_entry] * self.phases
        return Placement(points + arms, points + self.mount * headings, jacobian)

    def _telling_turn_rate(self, state: Floats) -> float:
        """Return the turn rate in the middle of the sweep, or 0 if it says nothing of the timing.

        Only a brisk turn bends a scan by more than a map's own flaws do.
        """
        middle = self.middle + state[self.timing_entry]
        half = max(abs(self.seconds) / 2, _VELOCITY_WINDOW_S)
        _, yaws = self.odometry.poses_at(np.array((middle - half, middle + half)))
        turn_rate = float(yaws[1] - yaws[0]) / (2 * half)
        return turn_rate if abs(turn_rate) >= _BRISK_TURN_RATE else 0.0


class Fit(NamedTuple):
    """How a sweep's returns lie on the map, once they have been fitted to it."""

    belief: Belief
    is_on_wall: np.ndarray
    deviations: Floats
    """For each return, the standard deviation of the distance from a wall that it should have."""
    open_direction: complex
    """The direction along which the walls do not pin the robot down, or 0 if there is none."""
    is_used: bool = False
    """Whether the estimator took the belief for its own."""

    @property
    def share(self) -> float:
        """The share of the returns that lie on walls."""
        return float(self.is_on_wall.mean())


def fit_to_walls(sweep: Sweep, walls: Walls, prior: Belief) -> Fit:
    """Update a belief with a sweep, all of whose beams have returns."""
    noise = np.hypot(_NOISE_M, _NOISE_PER_METRE * np.abs(sweep.ends))
    prior_information = np.linalg.inv(prior.covariance)
    worth = min(_INDEPENDENT_RETURNS / len(noise), 1.0)
    state = prior.state
    reach = 0.0
    for number in range(_MOST_ROUNDS):
        ends, origins, jacobian = sweep.placed(state)
        if not reach:
            farthest = 3 * float(deviations_of(jacobian, prior.covariance).mean())
            reach = min(_LEAST_REACH_M + farthest, _MOST_REACH_M)
        distances, normals = walls.nearest(ends, ends - origins, reach)
        has_face = np.isfinite(distances)
        residuals = np.where(has_face, distances + state[WALL_DEPTH], 0.0)
        rows = (jacobian * normals.conj()[:, None]).real.copy()
        rows[:, WALL_DEPTH] = has_face

        # At first a return may be as far off as the prior allows. Each round is less forgiving.
        doubts = deviations_of(rows, prior.covariance) / 2**number
        scales = _OUTLIER_DEVIATIONS * np.hypot(noise, doubts)
        weighted_rows = worth * rows.T / (noise * (1 + (residuals / scales) ** 2)) ** 2
        covariance = np.linalg.inv(weighted_rows @ rows + prior_information)
        step = -covariance @ (weighted_rows @ residuals + prior_information @ (state - prior.state))
        state = state + step
        changes = rows @ step
        residuals += changes
        if np.abs(changes).max() < _SETTLED_M and (doubts < noise).all():
            break

    is_on_wall = has_face & (np.abs(residuals) < _ON_WALL_DEVIATIONS * noise)
    shares_of_noise = np.abs(residuals / noise)[is_on_wall]
    scatter = _DEVIATIONS_PER_MEDIAN * np.median(shares_of_noise) if is_on_wall.any() else 1.0
    deviations = np.hypot(scatter * noise, deviations_of(rows, covariance))
    belief = Belief(state, (covariance + covariance.T) / 2)
    return Fit(belief, is_on_wall, deviations, _open_direction(normals[is_on_wall]))


def _open_direction(normals: Points) -> complex:
    """Return the unit direction that hardly any of some unit normals face, or else 0."""
    # Squared, a normal and its opposite are the same number.
    total = complex((normals**2).sum())
    facing_least = (len(normals) - abs(total)) / 2
    return 1j * cmath.rect(1, cmath.phase(total) / 2) if facing_least < _FEWEST_FACING else 0j


def deviations_of(jacobian: np.ndarray, covariance: Floats) -> Floats:
    """Return the standard deviation of each quantity that a row of a Jacobian describes."""
    if np.iscomplexobj(jacobian):
        return np.hypot(
            *(deviations_of(part, covariance) for part in (jacobian.real, jacobian.imag))
        )
    blocks = (
        jacobian[first : first + MOST_RETURNS] for first in range(0, len(jacobian), MOST_RETURNS)
    )
    variances = np.concatenate([((block @ covariance) * block).sum(axis=1) for block in blocks])
    return np.sqrt(np.abs(variances))
