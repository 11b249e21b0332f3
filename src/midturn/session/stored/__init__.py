"""The session as it is stored, and the one way to change it."""
