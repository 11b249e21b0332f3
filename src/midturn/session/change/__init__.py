"""A change of config, from its check to its receipt."""
