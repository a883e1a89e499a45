"""Tools for learning: exercises and their grading, the explain page, and the doctor."""
