"""`midturn doctor`."""

import asyncio
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from midturn import __version__
from midturn.agents.outside.agent import OutsideAgent
from midturn.agents.registry import build_agents
from midturn.cli.display.output import columns, say, say_json
from midturn.cli.display.progress import progress
from midturn.cli.display.text import Style, described, one_line, paint
from midturn.cli.errors import Code, leave
from midturn.cli.inputs.arguments import json_option
from midturn.cli.running import run_async, store_option
from midturn.core.errors import MidturnError
from midturn.core.wording import counted
from midturn.providers.directory import Directory
from midturn.providers.http import Http
from midturn.runtime.open import open_runtime
from midturn.session.change.cycling import matches
from midturn.session.equipment.environment import Environment
from midturn.settings.extras import install_command
from midturn.settings.home import Home
from midturn.settings.layers import Loaded, load_settings
from midturn.settings.schema import Settings
from midturn.tools.sandbox.launch import PROGRAM, sandbox_problem

Verdict = Literal["ok", "absent", "warning", "problem"]
MARKS: dict[Verdict, tuple[str, Style]] = {
    "ok": ("✓", "green"),
    "absent": ("-", "dim"),
    "warning": ("!", "yellow"),
    "problem": ("✗", "red"),
}
EXTRAS = {"mcp": "mcp", "postgres": "asyncpg", "metrics": "prometheus_client"}  # with its module


class Finding(Struct, frozen=True):
    area: str
    name: str
    verdict: Verdict
    detail: str


@click.command()
@store_option
@json_option
def doctor(store: str | None, as_json: bool) -> None:
    """Check the settings, store, sandbox, providers, agents and extras. It asks no model."""
    findings = run_async(_examine(store))
    say_json(findings) if as_json else say(*_report(findings))
    if any(finding.verdict == "problem" for finding in findings):
        leave(Code.FAILED)


async def _examine(store: str | None) -> list[Finding]:
    home = Home.find(os.environ)
    with progress("checking"):
        try:
            loaded = load_settings(home, Path.cwd())
            where = f"{home.settings}{'' if home.settings.exists() else ' (none yet; none needed)'}"
            findings = [Finding("midturn", "settings", "ok", where)]
        except MidturnError as error:
            loaded = Loaded(Settings(), [], trusted=False)
            findings = [Finding("midturn", "settings", "problem", str(error))]
        findings += await _store(store, home, settings_load=findings[0].verdict == "ok")
        if problem := await asyncio.to_thread(sandbox_problem):
            effect = "Until then a command needs an approval, or the permission full."
            findings.append(Finding("midturn", "sandbox", "warning", f"{problem}. {effect}"))
        else:
            findings.append(Finding("midturn", "sandbox", "ok", PROGRAM))
        ways = [*_providers(loaded.settings, home), *await _agents(loaded, home)]
    if not any(finding.verdict in ("ok", "warning") for finding in ways):
        mend = "nothing can run a turn: set one of the keys below, or install an agent"
        findings.append(Finding("midturn", "model", "problem", mend))
    return [*findings, *ways, *_extras()]


async def _store(url: str | None, home: Home, *, settings_load: bool) -> list[Finding]:
    """The store, and then what else a session here would load."""
    try:
        async with open_runtime(store=url, brief=True) as runtime:
            await runtime.sessions(limit=1)
            where = "PostgreSQL" if (url or "").lower().startswith("postgres") else url
            findings = [Finding("midturn", "store", "ok", where or str(home.database))]
            try:
                if settings_load:
                    async with Environment.briefly(
                        runtime.ownership.services, Path.cwd()
                    ) as loaded:
                        notices = loaded.notices + await _idle_globs(loaded)
                    findings += [Finding("midturn", "project", "warning", n) for n in notices]
            except MidturnError as error:
                findings.append(Finding("midturn", "loading", "problem", str(error)))
            return findings
    except MidturnError as error:
        return [Finding("midturn", "store", "problem", str(error))]


async def _idle_globs(environment: Environment) -> list[str]:
    """The globs in `[defaults] models` that no usable agent has a model for."""
    idle = environment.settings.defaults.models
    for agent in environment.agents.values():
        if idle and not agent.problem():
            with suppress(MidturnError):
                offered = [model.id for model in (await agent.models()).models]
                idle = tuple(glob for glob in idle if not matches(glob, offered))
    return [f"in the settings, {glob!r} in `models` matches no usable model" for glob in idle]


def _providers(settings: Settings, home: Home) -> Iterator[Finding]:
    directory = Directory(settings, os.environ, home)
    for name in directory.names:
        verdict: Verdict
        try:
            provider, own = directory.provider(name), name in settings.providers
            models = counted(len(directory.model_names(provider)), "model")
            if directory.key(provider):
                variable = next(v for v in provider.key_envs if os.environ.get(v, "").strip())
                verdict, detail = "ok", f"{models}; the key is in {variable}"
            elif provider.key_envs:
                verdict, detail = "absent", f"no key; set {' or '.join(provider.key_envs)}"
            elif own:
                verdict, detail = "ok", f"{models}; needs no key"
            else:
                verdict, detail = "absent", f"start it, and use --model {name}/MODEL"
        except MidturnError as error:
            verdict, detail = "problem", str(error)
        yield Finding("providers", name, verdict, detail)


async def _agents(loaded: Loaded, home: Home) -> list[Finding]:
    try:
        agents = build_agents(loaded.settings, os.environ, home, Http(), trusted=loaded.trusted)
        outside = [agent for agent in agents.values() if isinstance(agent, OutsideAgent)]
    except MidturnError as error:
        return [Finding("agents", "settings", "problem", str(error))]
    return await asyncio.gather(*map(_agent, outside))


async def _agent(agent: OutsideAgent) -> Finding:
    if problem := agent.problem():
        named = agent.settings.enabled and agent.settings.command
        return Finding("agents", agent.name, "problem" if named else "absent", problem)
    version, tested = await agent.version(), agent.profile.tested
    detail = f"{agent.profile.title} {version or 'of an unknown version'}"
    if tested and not (version and _order(tested[0]) <= _order(version) <= _order(tested[1])):
        known = " to ".join(dict.fromkeys(tested))
        detail += f"; midturn was tested with {known}, so if it misbehaves, install {tested[1]}"
        return Finding("agents", agent.name, "warning", detail)
    return Finding("agents", agent.name, "ok", detail)


def _order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _extras() -> Iterator[Finding]:
    for extra, module in EXTRAS.items():
        if find_spec(module):
            yield Finding("extras", extra, "ok", "installed")
        else:
            yield Finding("extras", extra, "absent", f"not installed; {install_command(extra)}")


def _report(findings: list[Finding]) -> list[str]:
    rows, area = [], "midturn"
    for finding in findings:
        if finding.area != area:
            rows += [("", ""), (paint(area := finding.area, "bold"), "")]
        rows.append(
            (f"  {paint(*MARKS[finding.verdict])} {one_line(finding.name)}", finding.detail)
        )
    title = f"{paint('midturn', 'bold')} {__version__}, on Python {platform.python_version()}"
    return [title, *described(rows, columns())]
