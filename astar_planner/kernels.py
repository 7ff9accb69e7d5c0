"""Finds the modules that Cython compiles, and checks that what was built is up to date.

A kernel is a module whose docstring begins with "Kernel:". setup.py builds each, and records the
sources that it built from.
"""

import json
import shlex
import sys
from hashlib import sha256
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

RECORD = f"kernels{Path(EXTENSION_SUFFIXES[0]).stem}.json"


def find_kernels(package: Path) -> list[Path]:
    """Return the source files of a package's kernels."""
    files = sorted(package.rglob("*.py"))
    return [file for file in files if file.read_bytes().startswith(b'"""Kernel:')]


def write_record(package: Path, built: Path) -> None:
    """Record a digest of each kernel's source in `built`, the folder of the compiled package."""
    sources = [*find_kernels(package), *sorted(package.rglob("*.pxd"))]
    digests = {file.relative_to(package).as_posix(): _digest(file) for file in sources}
    (built / RECORD).write_text(json.dumps(digests, indent=0), encoding="utf-8")


def edited_sources(package: Path) -> list[Path]:
    """Return the sources that have changed since they were compiled.

    Raises FileNotFoundError if there is no record of a build.
    """
    digests = json.loads((package / RECORD).read_bytes())
    return [package / name for name in digests if _digest(package / name) != digests[name]]


def require_compiled() -> None:
    """Raise ImportError, with the command that mends it, rather than run old or missing code."""
    package = Path(__file__).parent
    if not (package / RECORD).exists():
        problem = f"astar_planner is not compiled for this Python in {package}"
    elif edited := edited_sources(package):
        problem = f"{edited[0]} has changed since it was compiled"
    else:
        return
    command = shlex.join([sys.executable, "-m", "pip", "install", "-e", "."])
    raise ImportError(
        f"{problem}. Build it with `{command}` in the source folder, or with `colcon build` in a "
        "ROS workspace. If the package is already installed, leave the source folder."
    )


def _digest(file: Path) -> str:
    return sha256(file.read_bytes()).hexdigest() if file.exists() else ""
