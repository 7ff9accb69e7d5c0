"""Takes a robot through the rooms of a job, and plans the laps and lanes of each as it comes."""

import math

import numpy as np

from astar_planner.coverage.drive import Drive
from astar_planner.coverage.floor import Floor
from astar_planner.coverage.lanes import lanes_of, patch_lanes, spots_of
from astar_planner.coverage.laps import Lap, Laps
from astar_planner.coverage.order import entered, laps_on_the_way, middle_of, room_order, toured
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.maps.frame import Floats, Point


class Visits:
    """Cleans room after room: first by laps and lanes, and then what their turns have left."""

    def __init__(self, floor: Floor, drive: Drive, job: CoverageSettings) -> None:
        self._floor = floor
        self._drive = drive
        self._job = job
        turned = floor.grid.frame.origin[2]
        self._lane_angle = None if job.lane_angle is None else job.lane_angle - turned
        on_the_left = job.tool_left > 0 if job.wall_side == "auto" else job.wall_side == "left"
        self._laps = Laps(floor, -1 if on_the_left else 1)
        self._is_symmetric = not (floor.body.steers or floor.tool_offset)
        """Whether the robot is round, with its tool in the middle."""
        self.left_out = 0
        """The number of strokes to which no way was found."""

    @property
    def _here(self) -> Point:
        u, v, _ = self._drive.pose.tolist()
        return u, v

    def make_all(self, finish: Point | None) -> None:
        """Visit every room that has floor to clean, in an order that ends near `finish`."""
        floor = self._floor
        numbers = np.flatnonzero(np.bincount(floor.rooms[floor.in_job])).tolist()
        numbers = room_order(floor, numbers, self._here, finish)
        onward = [*(middle_of(floor, number) for number in numbers[1:]), finish]
        for number, after in zip(numbers, onward, strict=False):
            self._make(number, after)
        # A tool may reach some cells only from the next room, and the last turns may leave a few.
        if self._is_symmetric:
            floor.enter(None)
            spots = toured(floor, None, spots_of(floor), self._here, finish)
            self._drive_lanes(spots, are_extra=True)

    def _make(self, room: int, onward: Point | None) -> None:
        floor = self._floor
        floor.enter(room)
        if not floor.dirty[floor.window].any():
            return
        edges = floor.edges()
        laps = self._laps.along(edges)
        lanes = self._with_spots(lanes_of(floor, edges, self._lane_angle))
        if self._job.laps == "first":
            self._drive_laps(laps)
        lanes = toured(floor, room, lanes, self._here, onward)
        if self._job.laps == "auto":
            for index, due in enumerate(laps_on_the_way(laps, lanes, self._here)):
                self._drive_laps(due)
                self._drive_lanes(lanes[index : index + 1])
        else:
            self._drive_lanes(lanes)
        due_last = laps if self._job.laps == "last" else []
        self._mop_up(room, onward, due_last)
        self._drive_laps(due_last)

    def _mop_up(self, room: int, onward: Point | None, due: list[Lap]) -> None:
        """Clean what the turns have left of a room, but for what some laps are still to do."""
        floor = self._floor
        self._drive.settle()
        floor.enter(room)
        for lap in due:
            for stroke in lap.strokes:
                floor.plan(stroke)
        lanes = self._with_spots(patch_lanes(floor, self._lane_angle))
        lanes = toured(floor, room, lanes, self._here, onward)
        self._drive_lanes(lanes, are_extra=True)
        self._drive.settle()

    def _with_spots(self, lanes: list[Floats]) -> list[Floats]:
        return lanes + spots_of(self._floor) if self._is_symmetric else lanes

    def _drive_lanes(self, lanes: list[Floats], are_extra: bool = False) -> None:
        """Drive some lanes in order. One that the robot cannot turn onto is tried the other way."""
        for lane in lanes:
            if not (self._drive_lane(lane, are_extra) or self._drive_lane(lane[::-1], are_extra)):
                self.left_out += 1

    def _drive_lane(self, lane: Floats, is_extra: bool) -> bool:
        """Drive the tool along a line, where the body fits. Return False if a part had no way."""
        floor = self._floor
        du, dv = lane[-1] - lane[0]
        poses = np.column_stack((lane, np.full(len(lane), math.atan2(dv, du))))
        poses[:, :2] += lane - floor.tool_line(poses)
        strokes = [poses] if self._is_symmetric else floor.safe_parts(poses)
        results = [self._drive.add(stroke, is_extra=is_extra) for stroke in strokes]
        return all(results)

    def _drive_laps(self, laps: list[Lap]) -> None:
        """Drive some laps, always the one that is easiest to get to next."""
        is_reversible = self._is_symmetric and self._job.wall_side == "auto"
        size = self._drive.turn_size
        laps = list(laps)
        while laps:
            entries = [entered(lap, self._drive.pose, size, is_reversible) for lap in laps]
            easiest = min(range(len(laps)), key=lambda index: entries[index].effort)
            for stroke in entries[easiest].strokes:
                self.left_out += not self._drive.add(stroke, is_lap=True)
            del laps[easiest]
