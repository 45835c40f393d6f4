"""Plumbing that knows nothing of kernels: errors, files, processes, validation and shapes."""
