"""Timings. Each compares things within one run, so that its ratios hold on a busy machine too."""
