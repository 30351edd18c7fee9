"""The rules that every model keeps. Each is a function that returns what it found, or raises BrokenRule."""

from .probes import BrokenRule, NotApplicable, crash_message
from .rules import RULES, Rule, no_look_at_the_future

__all__ = ["RULES", "BrokenRule", "NotApplicable", "Rule", "crash_message", "no_look_at_the_future"]
