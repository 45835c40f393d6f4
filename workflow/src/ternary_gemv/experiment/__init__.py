"""What a configuration means under a profile: kernels, workloads and settings."""
