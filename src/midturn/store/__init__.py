"""Durable sessions, on SQLite or PostgreSQL."""
