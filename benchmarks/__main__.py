"""Runs the groups of benchmarks that are named, or all."""

import argparse
import asyncio
import os
import platform
import resource
import signal
import tempfile
from importlib import import_module
from pathlib import Path

import uvloop

from benchmarks.bench import Bench
from benchmarks.report import section
from midturn.testing import ModelServer

GROUPS = (
    "loop",
    "resume",
    "daemon",
    "agents",
    "scale",
    "nodes",
    "models",
    "tools",
    "history",
    "screens",
)


async def main(groups, runs):
    # As at Ctrl-C, so that no daemon is left behind.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for group in groups:
        # Not under /tmp, which may be in memory and so make every commit free.
        with tempfile.TemporaryDirectory(dir=Path(".cache/benchmarks").resolve()) as folder:
            async with ModelServer(strict=False, record=False) as server:
                section(f"{group} (load average {os.getloadavg()[0]:.1f})")
                bench = Bench(Path(folder), server, runs)
                os.environ.update(bench.env)
                tempfile.tempdir = None  # it would remember the last group's
                await import_module(f"benchmarks.{group}").run(bench)


parser = argparse.ArgumentParser("benchmarks/run", description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
parser.add_argument("--runs", type=int, default=7, help="each figure is the median of this many")
arguments = parser.parse_args()
if unknown := set(arguments.groups) - set(GROUPS):
    parser.error(f"unknown group {unknown.pop()}; choices: {', '.join(GROUPS)}")
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
uvloop.run(main(arguments.groups or GROUPS, arguments.runs))
