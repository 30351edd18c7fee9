"""`size`: what a model costs, and the lecture's table of models."""
