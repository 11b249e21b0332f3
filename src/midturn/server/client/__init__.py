"""`Runtime` and `Session`, for what another process owns."""
