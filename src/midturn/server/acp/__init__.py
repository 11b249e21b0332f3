"""midturn as an ACP agent, for editors."""
