"""The machine that kernels are built for: a described one, or this host."""
