"""What a user's Python program calls, and the commands too. docs/library.md describes it."""
