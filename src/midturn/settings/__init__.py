"""The layers of settings, presets, trust and resources."""
