"""What the commands and the chat print, and how it reaches the terminal."""
