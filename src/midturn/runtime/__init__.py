"""Opens sessions, holds their leases, and finds their owners."""
