"""What runs a turn: the native loop, Claude Code, Codex, or any ACP program."""
