"""Claude Code, over its stream-json control protocol."""
