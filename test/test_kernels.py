import shutil
import subprocess
import sys

from support import ROOT


def test_an_uncompiled_package_fails_at_import_with_the_build_command(tmp_path):
    compiled = shutil.ignore_patterns("*.so")
    shutil.copytree(ROOT / "astar_planner", tmp_path / "astar_planner", ignore=compiled)
    command = [sys.executable, "-c", "import sys; sys.path.insert(0, '.'); import astar_planner"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "is not compiled" in done.stderr
    assert "-m pip install -e ." in done.stderr
