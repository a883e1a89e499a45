"""What this installation can do, for `scratchnmt doctor`."""
