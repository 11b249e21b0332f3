"""What is known of particular ACP agents.

Each is started so that it asks about every tool call, whatever its user's settings allow, and
stays in that one mode. The session's gate then decides, so a tightening never waits for the agent.
"""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from midturn.agents.acp import endings
from midturn.agents.outside.profile import Profile
from midturn.agents.outside.reports import Ending
from midturn.agents.protocol import Traits


class Launch(Struct, frozen=True):
    """Additions to a start. A value that is a `File` is written out, and its path is passed."""

    arguments: tuple["str | File", ...] = ()
    env: dict[str, "str | File | dict[str, Any]"] = {}  # a table is JSON, merged into the user's


class File(Struct, frozen=True):
    name: str
    content: dict[str, Any]


class AcpProfile(Profile, frozen=True, kw_only=True):
    asking_mode: str | None = None  # in which, under `launch`, it asks about everything
    launch: Launch = Launch()
    distrust: Launch = Launch()  # keeps out a project's own hooks, plugins and tool servers
    # A project's code that it runs all the same: globs, each with what such a file must hold.
    loads_anyway: dict[str, bytes] = {}
    selects_freely: bool = False  # a model's choice is not saved, so a probe may try each
    tool_name: Literal["meta", "title", "id"] = "meta"  # where a call's name is found
    title_is_command: bool = False
    input_follows: bool = False  # a call's input comes with `in_progress`, before or after it asks
    whole_diff_first: bool = False  # it asks with the whole file, and ends with a fragment
    ending: Callable[[str, Any], Ending | None] = endings.unknown
    runs_safe_commands: bool = False  # unasked, and no setting stops that
    forgets_cancelled: bool = False  # a cancel may take the whole turn out of its history
    keeps_failed: bool = False  # a prompt stays in its history when the model's API fails
    # It retries a request for minutes, and tells only its log. This matches such a line of stderr.
    failed_request: str | None = None
    thoughts_apart: bool = False  # its output tokens leave out the thinking
    mode_chunk: str | None = None  # what starts a text that only announces a mode


GATED = Traits(
    protocol="acp", hooks=frozenset({"tool_call"}), handoff="transcript", only_by_name=True
)
UNGATED = replace(GATED, hooks=frozenset())

# The last rule that matches wins. Leaving the folder needs no question of its own, since the call
# itself is asked about. A subagent's questions never reach an ACP client.
_OPENCODE_RULES = (
    {"*": "ask"}
    | dict.fromkeys(("external_directory", "todowrite", "skill"), "allow")
    | dict.fromkeys(("task", "question", "plan_enter", "plan_exit"), "deny")
)
_OPENCODE = {
    "default_agent": "midturn",
    "agent": {"midturn": {"mode": "primary", "permission": _OPENCODE_RULES}},
}
_NAMES_PLUGINS = rb'"plugins?"|\\u00[67]'  # the key, or an escaped letter that may hide it

_GEMINI_HARMLESS = (
    *("update_topic", "write_todos", "get_internal_docs"),
    *("list_background_processes", "read_background_output"),
)
_GEMINI_UNUSABLE = ("invoke_agent", "ask_user", "enter_plan_mode", "exit_plan_mode")
_GEMINI = {
    "rule": [
        {"toolName": "*", "decision": "ask_user", "priority": 900},
        {"toolName": _GEMINI_HARMLESS, "decision": "allow", "priority": 910},
        {"toolName": _GEMINI_UNUSABLE, "decision": "deny", "priority": 920},
    ]
}

# `read_file` and `edit` each stand for a family of tools. The denied ones need a form to fill in,
# act between turns, or work under another mode or in another folder.
_QWEN = {
    "$version": 4,
    "permissions": {
        "ask": (
            *("read_file", "edit", "run_shell_command", "web_fetch", "web_search", "mcp__*"),
            *("read_mcp_resource", "save_memory", "image_gen", "artifact"),
        ),
        "deny": (
            *("ask_user_question", "enter_plan_mode", "exit_plan_mode", "agent", "workflow"),
            *("cron_create", "loop_wakeup", "monitor", "create_sub_session", "team_create"),
            *("enter_worktree", "exit_worktree", "exec"),
        ),
    },
    "tools": {"approvalMode": "default"},
    "memory": dict.fromkeys(
        ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False
    ),
    "ui": {"enableFollowupSuggestions": False},
}
_QWEN_DISTRUSTFUL = _QWEN | {"security": {"folderTrust": {"enabled": True}}}

PROFILES = {
    "opencode": AcpProfile(
        title="opencode",
        traits=GATED,
        command=("opencode", "acp"),
        install="npm install -g opencode-ai",
        login="run `opencode auth login`",
        tested=("1.19.5", "1.19.5"),
        keys=("*_API_KEY",),
        asking_mode="midturn",
        launch=Launch(
            env={
                "OPENCODE_CONFIG_CONTENT": _OPENCODE,
                "OPENCODE_PRINT_LOGS": "1",
                "OPENCODE_LOG_LEVEL": "ERROR",
            }
        ),
        distrust=Launch(
            env={
                "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
                # Both would run programs out of the project's node_modules.
                "OPENCODE_CONFIG_CONTENT": _OPENCODE | {"formatter": False, "lsp": False},
            }
        ),
        loads_anyway=dict.fromkeys((".opencode/plugin/*.[jt]s", ".opencode/plugins/*.[jt]s"), b"")
        | dict.fromkeys(("opencode.json*", ".opencode/opencode.json*"), _NAMES_PLUGINS),
        selects_freely=True,
        tool_name="title",
        input_follows=True,
        whole_diff_first=True,
        ending=endings.opencode,
        keeps_failed=True,
        failed_request=r'"stream error" .* small=false agent=midturn .*?error="(?:\w+: )?(.*)"',
    ),
    "gemini": AcpProfile(
        title="Gemini CLI",
        traits=GATED,
        command=("gemini", "--acp"),
        install="npm install -g @google/gemini-cli",
        login="run `gemini` and sign in, or set GEMINI_API_KEY",
        tested=("0.72.0", "0.72.0"),
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        timing={"model": "next_request"},
        asking_mode="default",
        launch=Launch(
            ("--debug", "--admin-policy", File("gemini.toml", _GEMINI)),
            {"GEMINI_CLI_NO_RELAUNCH": "1"},
        ),
        distrust=Launch(
            env={"GEMINI_CLI_TRUST_WORKSPACE": "false", "GEMINI_RESTRICTED_MODE": "true"}
        ),
        tool_name="id",
        title_is_command=True,
        ending=endings.gemini,
        runs_safe_commands=True,
        forgets_cancelled=True,
        thoughts_apart=True,
        mode_chunk="[MODE_UPDATE] ",
    ),
    "qwen": AcpProfile(
        title="Qwen Code",
        traits=GATED,
        command=("qwen", "--acp"),
        install="npm install -g @qwen-code/qwen-code",
        login="run `qwen` and use /auth",
        tested=("0.24.4", "0.24.4"),
        keys=("*_API_KEY",),
        dropped=("QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE"),  # both would skip our rules
        timing={"model": "next_request", "effort": "next_request"},
        asking_mode="default",
        launch=Launch(
            env={
                "QWEN_CODE_SYSTEM_SETTINGS_PATH": File("qwen.json", _QWEN),
                "QWEN_CODE_SYSTEM_DEFAULTS_PATH": "/etc/qwen-code/settings.json",
                "QWEN_CODE_NO_RELAUNCH": "1",
                "QWEN_DISABLE_AUTO_TITLE": "1",
                "OPENAI_LOG": "info",
            }
        ),
        distrust=Launch(
            env={
                "QWEN_CODE_SYSTEM_SETTINGS_PATH": File("qwen-untrusted.json", _QWEN_DISTRUSTFUL),
                "QWEN_CODE_TRUSTED_FOLDERS_PATH": File("qwen-folders.json", {"/": "DO_NOT_TRUST"}),
            }
        ),
        selects_freely=True,
        ending=endings.qwen,
        keeps_failed=True,
        failed_request=r"^\[log_.* (failed with status \d+) ",
    ),
}
