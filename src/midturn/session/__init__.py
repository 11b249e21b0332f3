"""The one writer of a session."""
