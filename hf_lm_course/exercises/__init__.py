"""The course's exercises. A student writes a function under an exercise's name, and `check` says what is wrong with it.

Each file here holds the solutions of a few chapters, the inputs on which to try them, and the usual mistakes.
"""

from . import attention, counting, decoding, learning, measures, sizes, tokens
from .checking import Verdict, check, solved
from .exercise import Exercise

EXERCISES = {
    exercise.name: exercise
    for module in (tokens, measures, counting, learning, attention, sizes, decoding)
    for exercise in vars(module).values()
    if isinstance(exercise, Exercise)
}

__all__ = ["EXERCISES", "Exercise", "Verdict", "check", "solved"]
