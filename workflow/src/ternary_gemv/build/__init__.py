"""From a kernel's entry to a binary, and running that binary."""
