"""Claude Code as an agent: its login, its models, and how it is started."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from midturn.agents.claude import wire
from midturn.agents.outside.agent import OutsideAgent
from midturn.agents.outside.discovery import Offer
from midturn.agents.outside.profile import Profile
from midturn.agents.protocol import Host, Traits
from midturn.core.config import EFFORTS, Config
from midturn.core.models import ModelInfo
from midturn.core.permission import Permission
from midturn.tools.workspace import Workspace

if TYPE_CHECKING:
    from midturn.agents.claude.runner import ClaudeRunner

CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
WINDOW = 200_000  # tokens that every model has; some have more, but the list does not say
# They need a form to fill in, act between turns, or move out of the workspace.
UNUSABLE_TOOLS = (
    *("AskUserQuestion", "CronCreate", "CronDelete", "CronList", "Monitor", "ScheduleWakeup"),
    *("EnterWorktree", "ExitWorktree"),
)
WITHOUT_PROJECT = ("--setting-sources", "user")


class ClaudeAgent(OutsideAgent):
    profile = Profile(
        title="Claude Code",
        traits=Traits(protocol="claude", hooks=frozenset({"tool_call"}), handoff="history"),
        command=("claude",),
        install="npm install -g @anthropic-ai/claude-code",
        login="run `claude auth login`, or set ANTHROPIC_API_KEY",
        tested=("2.1.358", "2.1.358"),
        keys=("ANTHROPIC_API_KEY",),
        tokens=("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"),
        # Its current models keep their effort until the next message from the user.
        timing={"model": "next_request", "effort": "next_turn", "permission": "now"},
        dropped=("CLAUDE_CODE_EFFORT_LEVEL", "CLAUDECODE", "CLAUDE_CODE_SIMPLE"),
    )

    def logged_in(self, env: Mapping[str, str]) -> bool | None:
        if any(env.get(name) for name in (*self.profile.tokens, *CLOUDS)):
            return True
        folder = _config_folder(env)
        if _mentions(folder / ".credentials.json", b'"accessToken"'):
            return True
        state = (folder if "CLAUDE_CONFIG_DIR" in env else folder.parent) / ".claude.json"
        if sys.platform == "darwin" and _mentions(state, b'"oauthAccount"'):
            return True  # the login itself is in the keychain
        has_own_key = _mentions(state, b'"primaryApiKey"') or _mentions(
            folder / "settings.json", b'"apiKeyHelper"', b'"ANTHROPIC_', b'"CLAUDE_CODE_USE_'
        )
        return None if has_own_key else False

    def cannot_hold(self, permission: Permission) -> str | None:
        if permission == "full" and is_root():
            return "Claude Code forbids its unrestricted mode to root; run as another user for full"
        return None

    async def probe(self, folder: Path) -> Offer:
        arguments = [*wire.ARGUMENTS, *WITHOUT_PROJECT, "--strict-mcp-config"]
        arguments += ["--no-session-persistence", "--settings", '{"disableAllHooks":true}']
        async with self.connecting(arguments, folder, dialect=wire.CONTROL) as claude, claude:
            listed = (await claude.request("initialize"))["models"]
            current = (await claude.request("get_settings"))["applied"]["model"]
        full_names = {row["value"]: row.get("resolvedModel") or row["value"] for row in listed}
        models = [
            ModelInfo(
                id=row["value"],
                name=row["displayName"],
                efforts=tuple(e for e in EFFORTS if e in row.get("supportedEffortLevels", ())),
                context_window=WINDOW,
                default=full_names[row["value"]] == current,
            )
            for row in listed
        ]
        if current not in full_names.values():
            models.append(ModelInfo(id=current, name=current, default=True))
        return Offer(tuple(models), {name: id for id, name in full_names.items()})

    async def launch(self, host: Host, config: Config, conversation: str | None) -> "ClaudeRunner":
        from midturn.agents.claude.runner import ClaudeRunner

        id = conversation or str(uuid4())
        flag = "--resume" if conversation else "--session-id"  # it exits if it has none to resume
        async with self.connecting(
            self._arguments(f"{flag}={id}", host.workspace),
            host.workspace.root,
            env=self._run_env(),
            dialect=wire.CONTROL,
        ) as connection:
            plans = _config_folder(self.env) / "plans"
            runner = ClaudeRunner(self, host, connection, config, plans)
            await runner.initialize(id)
            if conversation:
                await runner.skip_earlier_cost()
            return runner

    def _arguments(self, conversation: str, workspace: Workspace) -> Sequence[str]:
        arguments = [*wire.ARGUMENTS, conversation, "--permission-mode", "default"]
        arguments += ["--disallowed-tools", ",".join(UNUSABLE_TOOLS)]
        if not self.cannot_hold("full"):  # it cannot be entered later unless it is allowed now
            arguments.append("--allow-dangerously-skip-permissions")
        if not self.trusted:
            arguments += WITHOUT_PROJECT
            # That leaves out its instructions too, which run nothing.
            notes = workspace.reading("CLAUDE.md")
            if notes.reach == "read" and Path(str(notes.path)).is_file():
                arguments.append(f"--append-system-prompt-file={notes.path}")
        return arguments

    def _run_env(self) -> dict[str, str]:
        retries = self.env.get("CLAUDE_CODE_MAX_RETRIES", str(self.max_retries))
        return {
            "CLAUDE_CODE_MAX_RETRIES": retries,  # its own ten would hold a fallback up for minutes
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # nothing may act between turns
        }


def is_root() -> bool:
    return os.geteuid() == 0


def _config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))


def _mentions(file: Path, *words: bytes) -> bool:
    try:
        content = file.read_bytes()
    except OSError:
        return False
    return any(word in content for word in words)
