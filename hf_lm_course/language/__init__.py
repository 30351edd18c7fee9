"""English and French, for errors, notes, pictures and the demo.

Each message is written in English where it arises, as a template with named blanks. Its French is the line of that very
template in `french/`, which has a file for each folder of the package.
"""

from .messages import Message, either, joined, say
from .reader import Language, current_language, number, set_default, speaking

__all__ = ["Language", "Message", "current_language", "either", "joined", "number", "say", "set_default", "speaking"]
