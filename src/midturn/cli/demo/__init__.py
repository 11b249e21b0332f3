"""`midturn demo`."""
