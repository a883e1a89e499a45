"""Judging translations: metrics, comparisons and plots. Nothing here runs a model."""
