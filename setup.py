"""Builds the package for pip and for colcon. Nothing here may print: colcon parses the output."""

import os
import subprocess
import sys
from glob import glob
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

from Cython.Build import cythonize
from Cython.Compiler import Errors
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

NAME = "astar_planner"
# `colcon build --symlink-install` runs this through a link, beside only the files that it installs.
SOURCE = Path(__file__).resolve().parent
MANIFEST = ElementTree.parse("package.xml")
PLUGINS = "nav2_core__pluginlib__plugin"
PLOT = ["matplotlib>=3.6"]
# tasks/syntax.py builds on the rules of this grammar.
TASKS = ["pddl>=0.5.1,<0.6", "lark>=1.1.5"]
# -O0 builds five times as fast, for checks that do not need the speed.
OPTIMISATION = os.environ.get("ASTAR_PLANNER_OPTIMISATION", "-O3").split()

# Cython 3.0 warns of each argument whose type is given both in a .pxd file and as an annotation.
Errors.LEVEL = 2


def has_nav2():
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    marker = "share/ament_index/resource_index/packages/nav2_core"
    return any(Path(prefix, marker).exists() for prefix in prefixes if prefix)


class BuildWithPlugin(build_ext):
    """Also builds the Nav2 plugin, where Nav2 is installed. pip asks for neither command."""

    def run(self):
        super().run()
        if {"install", "develop"} & set(self.distribution.commands) and has_nav2():
            folder = Path(self.build_temp, "nav2_plugin")
            options = [f"-DPython3_EXECUTABLE={sys.executable}", "-DCMAKE_BUILD_TYPE=Release"]
            for words in (
                ["-S", SOURCE / "nav2_plugin", "-B", folder, *options],
                ["--build", folder],
            ):
                subprocess.run(["cmake", *words], check=True)
            self.distribution.data_files += [
                ("lib", [str(folder / "libastar_planner_nav2.so")]),
                (f"share/{NAME}", [str(SOURCE / "nav2_plugin" / "plugin.xml")]),
                (
                    f"share/ament_index/resource_index/{PLUGINS}",
                    [str(SOURCE / "resource" / PLUGINS / NAME)],
                ),
            ]


kernels = [
    Extension(
        f"{NAME}.{kernel}",
        [f"{NAME}/{kernel.replace('.', '/')}.py"],
        # Without fused multiply-adds, Arm and x86 round alike and so give the same path.
        extra_compile_args=[
            *OPTIMISATION,
            "-g0",
            "-ffp-contract=off",
            "-fno-math-errno",
            "-Wno-unused-function",
        ],
    )
    for kernel in run_path(f"{NAME}/kernels.py")["KERNELS"]
]

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    long_description=(SOURCE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license=MANIFEST.findtext("license"),
    python_requires=">=3.11",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed", *(f"samples/*.{kind}" for kind in ("yaml", "png", "map", "scen", "bt"))],
        f"{NAME}.tasks.samples": ["*.pddl", "*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/gazebo", glob("gazebo/*")),
        (f"share/{NAME}/rviz", glob("rviz/*.rviz")),
        (f"share/{NAME}/config", glob("config/*.yaml")),
        *(
            (f"share/{NAME}/config/{node}", glob(f"config/{node}/*.yaml"))
            for node in ("cleaning", "fleet", "flight")
        ),
    ],
    ext_modules=cythonize(
        kernels,
        quiet=True,
        build_dir="build/cython",
        cache=os.environ.get("CYTHON_CACHE_DIR"),
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
    install_requires=["numpy>=1.26", "scipy>=1.11", "pillow>=10.2", "pyyaml>=6.0", "tqdm>=4.66"],
    extras_require={
        "plot": PLOT,
        "tasks": TASKS,
        "all": [*PLOT, *TASKS],
        "test": [*PLOT, *TASKS, "pytest>=7.4", "shapely>=2.0", "networkx>=2.8"],
        "benchmark": ["pyastar2d>=1.1.4", "pyperplan>=2.1", "dijkstra3d>=1.15"],
    },
    entry_points={
        "console_scripts": [
            "cleaning_node = astar_planner.ros.cleaning_node:main",
            "follower_node = astar_planner.ros.follower_node:main",
            "fleet_node = astar_planner.ros.fleet_node:main",
            "flight_node = astar_planner.ros.flight_node:main",
            "demo_node = astar_planner.ros.demo_node:main",
            "astar-planner = astar_planner.cli.main:main",
            "planner_node = astar_planner.ros.planner_node:main",
        ]
    },
    cmdclass={"build_ext": BuildWithPlugin},
    options={"build_ext": {"parallel": os.cpu_count()}},
    zip_safe=False,
)
