"""What the native agent can do, and the sandbox that it does it in."""
