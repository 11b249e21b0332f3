"""What the user gives: options, changes, prompts and answers."""
