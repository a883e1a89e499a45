"""Checking hand-written gradients against finite differences."""
