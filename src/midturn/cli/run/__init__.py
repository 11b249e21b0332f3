"""`midturn run`."""
