"""The format of raw/: its records, reading them, and where they came from."""
