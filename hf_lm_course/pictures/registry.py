"""Which function draws which result. `@view.register` enters one, for the type of its first parameter.

Its other parameters are the choices that `picture` takes.
"""

import inspect
from functools import singledispatch

from ..common.errors import UserError
from ..common.results import Result
from ..drawing import draw
from ..language import say


@singledispatch
def view(result: Result) -> str:
    raise NotImplementedError(f"No function is registered to draw a {type(result).__name__}.")


def picture_of(result: Result, **choices: object) -> draw.Picture:
    draw_it = view.dispatch(type(result))
    _, *offered = inspect.signature(draw_it).parameters
    for name in choices:
        if name not in offered:
            raise UserError(
                "This picture has no choice {name!r}. It has: {offered}.", name=name, offered=", ".join(offered) or "-"
            )
    if isinstance(result, list | dict) and not result:
        return draw.Picture.of(draw.caption(say("Nothing to show.")))
    return draw.Picture.of(draw_it(result, **choices))
