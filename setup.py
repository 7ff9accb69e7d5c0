"""Builds the package for pip, for colcon and for the Debian rules that bloom makes.

Only a command may print, since colcon runs this file and parses its output.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
from glob import glob
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

import Cython
from Cython.Build import cythonize
from Cython.Compiler import Errors
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

NAME = "astar_planner"
# `colcon build --symlink-install` runs this through a link, beside only the files that it installs.
SOURCE = Path(__file__).resolve().parent
MANIFEST = ElementTree.parse("package.xml")
# pyproject.toml asks for a wheel for each.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PLUGINS = "nav2_core__pluginlib__plugin"
NO_PLUGIN = f"{NAME}: the Nav2 plugin is not built"
NAV2_REMEDY = (
    "To get it, run `rosdep install`, source ROS and build again. "
    "To do without it, set ASTAR_PLANNER_NAV2=0."
)
PLOT = ["matplotlib>=3.6"]
PACKAGE = Path(NAME)
KERNELS = run_path(f"{NAME}/kernels.py")
TRANSLATED = Path("build/cython")
# Adds bounds checks, AddressSanitizer and UBSan. CONTRIBUTING.md says how to run such a build.
SANITISE = os.environ.get("ASTAR_PLANNER_SANITISE") == "1"
SANITISERS = ["-fsanitize=address,undefined,float-cast-overflow"] if SANITISE else []
# -O0 builds five times as fast, for checks that do not need the speed.
OPTIMISATION = os.environ.get("ASTAR_PLANNER_OPTIMISATION", "-Og" if SANITISE else "-O3").split()
FLAGS = [
    *OPTIMISATION,
    "-g0",
    # Without fused multiply-adds, Arm and x86 round alike and so give the same path.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-Wno-unused-function",
]
if SANITISE:
    # Stop at the first fault, and name its line. Python's own -fwrapv would hide integer overflow.
    FLAGS += [*SANITISERS, "-fno-sanitize-recover=all", "-g1", "-fno-wrapv"]

# Cython 3.0 warns of each argument whose type is given both in a .pxd file and as an annotation.
Errors.LEVEL = 2


def ros_prefixes():
    """Return the folders of the ROS installation and of the workspaces that are sourced."""
    return list(filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)))


def has_nav2():
    marker = "share/ament_index/resource_index/packages/nav2_core"
    return any(Path(prefix, marker).exists() for prefix in ros_prefixes())


class BuildWithPlugin(build_ext):
    """Records what it built. For colcon and for a Debian package, it also builds the plugin."""

    def run(self):
        # An editable install would drop this, were it among setup()'s options.
        self.parallel = self.parallel or os.cpu_count()
        super().run()
        built = Path(self.get_ext_fullpath(f"{NAME}.budget")).parent
        # The binary of what is no longer a kernel would be imported in place of its source.
        wanted = {Path(self.get_ext_fullpath(each.name)) for each in self.extensions}
        for binary in set(built.rglob(f"*{EXTENSION_SUFFIXES[0]}")) - wanted:
            binary.unlink()
        KERNELS["write_record"](PACKAGE, built)
        # pip gives neither command. A wheel cannot hold a library for one installation of Nav2.
        if not {"install", "develop"} & set(self.distribution.commands):
            return
        if os.environ.get("ASTAR_PLANNER_NAV2") == "0":
            print(f"{NO_PLUGIN}, since ASTAR_PLANNER_NAV2 is 0.")
        elif has_nav2():
            self.build_plugin()
        else:
            # colcon shows only stderr.
            print(f"{NO_PLUGIN}, since nav2_core was not found. {NAV2_REMEDY}", file=sys.stderr)

    def build_plugin(self):
        """Compile the Nav2 plugin, and add it to the files that are installed."""
        folder = Path(self.build_temp, "nav2_plugin")
        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_PREFIX_PATH={';'.join(ros_prefixes())}",
            f"-DPython3_EXECUTABLE={sys.executable}",
        ]
        subprocess.run(["cmake", "-S", SOURCE / "nav2_plugin", "-B", folder, *options], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)
        index = f"share/ament_index/resource_index/{PLUGINS}"
        self.distribution.data_files += [
            ("lib", [str(folder / "libastar_planner_nav2.so")]),
            (f"share/{NAME}", [str(SOURCE / "nav2_plugin" / "plugin.xml")]),
            (index, [str(SOURCE / "resource" / PLUGINS / NAME)]),
        ]


def forget_other_kind_of_build():
    """Delete the C files if they were made with the other value of ASTAR_PLANNER_SANITISE."""
    marker = TRANSLATED / "sanitised"
    if marker.exists() != SANITISE:
        shutil.rmtree(TRANSLATED, ignore_errors=True)
    if SANITISE:
        TRANSLATED.mkdir(parents=True, exist_ok=True)
        marker.touch()


def extensions():
    """Cython's own support code would be three quarters of each, were it not shared or left out."""
    forget_other_kind_of_build()
    if (PACKAGE / KERNELS["RECORD"]).exists():
        # Cython goes by the files' times, which do not show that an older copy was put back.
        for file in filter(Path.exists, KERNELS["edited_sources"](PACKAGE)):
            file.touch()
    sources = {".".join(it.with_suffix("").parts): it for it in KERNELS["find_kernels"](PACKAGE)}
    options = {}
    if Cython.__version__.startswith("3.0."):
        # It misses some of the .pxd files that a kernel depends on, and the binaries would clash.
        newest = max(file.stat().st_mtime for file in PACKAGE.rglob("*.pxd"))
        for file in TRANSLATED.rglob("*.c"):
            if file.stat().st_mtime < newest:
                file.unlink()
    else:
        options["shared_utility_qualified_name"] = f"{NAME}._cython"
        sources[f"{NAME}._cython"] = PACKAGE / "_cython.c"
    return cythonize(
        [
            Extension(name, [str(file)], extra_compile_args=FLAGS, extra_link_args=SANITISERS)
            for name, file in sources.items()
        ],
        quiet=True,
        build_dir=str(TRANSLATED),
        cache=os.environ.get("CYTHON_CACHE_DIR"),
        # Its workers must be forked: colcon runs this file in a way that they could not import.
        nthreads=os.cpu_count() if multiprocessing.get_start_method() == "fork" else 0,
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITISE,
            "wraparound": False,
            "initializedcheck": SANITISE,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
            # Each bounds check would draw a hint.
            "show_performance_hints": not SANITISE,
        },
        **options,
    )


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    long_description=(SOURCE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license=MANIFEST.findtext("license"),
    classifiers=[
        "Intended Audience :: Developers",
        "Intended Audience :: Science/Research",
        "Operating System :: POSIX :: Linux",
        "Programming Language :: Cython",
        *(f"Programming Language :: Python :: {version}" for version in PYTHONS),
        "Topic :: Scientific/Engineering",
        "Typing :: Typed",
    ],
    python_requires=f">={PYTHONS[0]}",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        "": ["*.pxd"],
        NAME: ["py.typed", "samples/*.*"],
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
    ext_modules=extensions(),
    install_requires=["numpy>=1.26", "scipy>=1.11", "pillow>=10.2", "pyyaml>=6.0", "tqdm>=4.66"],
    extras_require={
        "plot": PLOT,
        "all": PLOT,
        "test": [*PLOT, "pytest>=7.4", "shapely>=2.0", "networkx>=2.8"],
        "benchmark": ["pyvrp", "pyastar2d>=1.1.4", "pyperplan>=2.1", "dijkstra3d>=1.15"],
    },
    entry_points={
        "console_scripts": [
            "cleaning_node = astar_planner.ros.cleaning_node:CleaningNode.main",
            "follower_node = astar_planner.ros.follower_node:FollowerNode.main",
            "fleet_node = astar_planner.ros.fleet_node:FleetNode.main",
            "flight_node = astar_planner.ros.flight_node:FlightNode.main",
            "site_node = astar_planner.ros.site_node:SiteNode.main",
            "demo_node = astar_planner.ros.demo_node:DemoNode.main",
            "astar-planner = astar_planner.cli.main:main",
            "planner_node = astar_planner.ros.planner_node:PlannerNode.main",
        ]
    },
    cmdclass={"build_ext": BuildWithPlugin},
    zip_safe=False,
)
