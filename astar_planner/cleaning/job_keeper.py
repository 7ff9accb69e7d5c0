"""Saves a cleaner's job as it goes, and hands it back after a restart."""

import threading
import time
from pathlib import Path

from astar_planner.cleaning import job_file
from astar_planner.cleaning.cleaner import Cleaner, Phase
from astar_planner.errors import InputError

_PERIOD_S = 0.5


class JobKeeper:
    """Keeps a cleaner's job in a file. A file that it refuses to load is not written over."""

    def __init__(self, cleaner: Cleaner, file: Path) -> None:
        self.problem: InputError | None = None
        """Why the file was refused, or could not be written."""
        self._cleaner = cleaner
        self._file = file
        self._lock = threading.Lock()
        self._is_refused = self._is_closed = False
        self._waiting: job_file.Saved | None = None
        self._written: tuple[object, ...] = ()
        self._written_at = 0.0
        try:
            self._waiting = job_file.read(file)
            if self._waiting and self._waiting.phase not in tuple(Phase):
                raise InputError(f"{file}: it is damaged: no job has its phase")
        except InputError as error:
            self._refuse(error)

    def poll(self) -> None:
        """Restore or save the job, as is due. Call this often, on the thread that plans."""
        with self._lock:
            if self._waiting:
                self._take_up(self._waiting)
            if not (self._waiting or self._is_refused or self._is_closed):
                self._save(time.monotonic() - self._written_at >= _PERIOD_S)

    def make_way(self) -> str:
        """Make way for a new job. Return a note of where a refused file was moved, if one was."""
        with self._lock:
            if self._waiting:
                self._cleaner.restore(job_file.Saved(Phase.IDLE, self._waiting.dock))
            kept = job_file.set_aside(self._file) if self._is_refused else None
            self._waiting = None
            self._is_refused = False
            self.problem = None
        return f"the file that was refused is now {kept}" if kept else ""

    def close(self) -> None:
        """Save the job as it is, and nothing that happens to it later."""
        with self._lock:
            if not (self._waiting or self._is_refused or self._is_closed):
                self._save(True)
            self._is_closed = True

    def _take_up(self, saved: job_file.Saved) -> None:
        """Restore a saved job once there is a map, or refuse it if it is for another map."""
        world = self._cleaner.navigator.world
        if saved.record and world.source is None:
            return
        if saved.record and not saved.record.fits(world.source, world.settings.lethal_threshold):
            self._refuse(InputError(f"{self._file}: it was saved on another map"))
        else:
            self._cleaner.restore(saved)
            self._waiting = None

    def _save(self, is_due: bool) -> None:
        """Write the job if it has changed, and either a save is due or its phase is new."""
        if not is_due and self._written[:1] == (self._cleaner.phase,):
            return
        saved = self._cleaner.snapshot()
        self._written_at = time.monotonic()
        # Of the record, the frame and the count of swept cells are enough to show a change.
        record = saved.record and (saved.record.frame, int(saved.record.swept.sum()))
        state = (*saved._replace(record=None), record)
        is_blank = saved == job_file.Saved(Phase.IDLE, None) and not self._file.exists()
        if (state != self._written or self.problem) and not is_blank:
            try:
                job_file.write(self._file, saved)
                self.problem = None
            except InputError as error:
                self.problem = error
        self._written = state

    def _refuse(self, error: InputError) -> None:
        self._waiting = None
        self._is_refused = True
        self.problem = InputError(f"{error}; it is kept, and start begins a new job")
