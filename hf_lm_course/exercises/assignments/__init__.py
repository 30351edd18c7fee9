"""The four assignments. Each has a file of solutions, which reads as a plain program, and a file of their checks."""

from . import autodiff_checks, gpt_checks, ngram_checks, post_training_checks  # noqa: F401
