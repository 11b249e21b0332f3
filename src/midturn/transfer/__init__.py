"""Sessions to and from files: Pi's JSONL both ways, and Markdown for reading. No I/O."""
