"""Ternary matrices: layouts, packed files, seeded ones, checkpoints and the table of models."""
