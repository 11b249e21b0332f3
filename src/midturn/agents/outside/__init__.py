"""What every agent that runs as a program of its own has in common."""
