"""Child processes, and the framed protocols spoken to them."""
