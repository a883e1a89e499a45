"""Reports, comparisons and plots. BLEU and chrF themselves are in decoding/metrics.py."""
