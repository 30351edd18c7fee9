"""The course's exercises. A student writes a function under an exercise's name, and `check` says what is wrong with it.

The files that are named after a subject hold the solutions of a few chapters, the inputs on which to try them, and the
usual mistakes. Importing them fills `EXERCISES`.
"""

from . import answers, assignments, attention, counting, decoding, learning, measures, sizes, tokens, tuning  # noqa: F401
from .checking import Verdict, check, solved
from .exercise import EXERCISES, Exercise

__all__ = ["EXERCISES", "Exercise", "Verdict", "check", "solved"]
