"""midturn's own agent loop, on the model APIs of `providers`."""
