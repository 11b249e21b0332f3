"""What a turn meets as it runs: its host, the gate, limits, compaction and fallback."""
