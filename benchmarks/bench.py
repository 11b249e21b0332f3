"""What every group has: a throw-away home, the model server, and a way to measure."""

import asyncio
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent.resolve()
PROGRAMS = HERE.parent / ".cache" / "agents" / "bin"
MIDTURN = Path(sys.executable).with_name("midturn")
WINDOW = 100_000_000  # tokens, so that nobody compacts
APIS = {"chat": "Chat", "anthro": "Anthropic", "responses": "Responses", "gem": "Gemini"}

# A process inherits its parent's peak memory, so a small one stands between us and the measured.
METER = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file: file.write(f"{used.ru_utime + used.ru_stime} {used.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Run:
    began: float
    wall: float
    cpu: float  # user and system, of the whole process
    mib: float
    output: str


class Bench:
    def __init__(self, folder, server, runs):
        self.folder, self.server, self.runs = folder, server, runs
        self.project = self.make("project")
        self.home = self.make("home")
        self.env = {
            "HOME": str(self.home),
            "MIDTURN_HOME": str(self.home / "midturn"),
            "TMPDIR": str(self.make("tmp")),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }
        # Or it would count as a part of this checkout.
        subprocess.run(["git", "init", "--quiet", self.project], env=self.env, check=True)
        self.settings = self.home / "midturn/settings.toml"
        self.write(
            self.settings,
            f'[defaults]\nmodel = "chat/large"\n{server.settings()}\n'
            + "".join(f"[providers.{p}.models.large]\ncontext_window = {WINDOW}\n" for p in APIS),
        )

    def configure(self, tables):
        self.write(self.settings, self.settings.read_text() + tables)

    def make(self, name):
        (self.folder / name).mkdir()
        return self.folder / name

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    async def measure(self, *command, env=None):
        report, began = self.folder / "meter", time.monotonic()
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", "-c", METER, report, *command),
            cwd=self.project,
            env=self.env | (env or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        output, errors = await child.communicate()
        if child.returncode:
            raise RuntimeError(f"{command} failed: {errors.decode()[-2000:]}")
        cpu, kib = map(float, report.read_text().split())
        return Run(began, time.monotonic() - began, cpu, kib / 1024, output.decode())

    async def in_turn(self, contenders, runs=None):
        """Each contender's results, taken alternately and after one round to warm up."""
        results = {name: [] for name in contenders}
        for _ in range((runs or self.runs) + 1):
            for name, contender in contenders.items():
                results[name].append(await contender())
        return {name: found[1:] for name, found in results.items()}


async def timed(work):
    """The seconds that an awaitable takes, and its result."""
    began = time.perf_counter()
    result = await work
    return time.perf_counter() - began, result
