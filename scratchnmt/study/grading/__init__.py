"""Grading the files that students hand in, each in a process of its own."""
