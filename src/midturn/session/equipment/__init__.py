"""What a session works with that is not stored: settings, tools, hooks and extensions."""
