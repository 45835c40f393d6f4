"""The configuration: its schema, and the files that it is layered from."""
