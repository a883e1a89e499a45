"""The CPU with compiled kernels. The manual is docs/cpu.md."""
