"""Measuring a model: bits per byte, minimal pairs, analogies and task metrics."""
