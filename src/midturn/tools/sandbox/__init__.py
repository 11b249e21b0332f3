"""The walls around a command, and the programs that enforce them."""
