"""What makes a result show itself: a picture in a notebook, a table for pandas, and a short `repr`."""

import reprlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .json_values import Json

if TYPE_CHECKING:
    from pandas import DataFrame

Item = TypeVar("Item")
LONGEST_WHOLE_REPR = 500  # characters
_brief = reprlib.Repr()
_brief.maxlevel = 2
_brief.maxlist = 3
_brief.maxstring = 80
_brief.maxother = 120
_item = reprlib.Repr()
_item.maxstring = _item.maxother = LONGEST_WHOLE_REPR


def plain_fields(record: Any) -> Json:
    """The fields of a dataclass that fit in one cell of a table."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: value for name, value in values.items() if isinstance(value, str | int | float | None)}


def numbered(vector: Iterable[float]) -> Json:
    """A cell for each channel."""
    return {str(channel): value for channel, value in enumerate(vector)}


class Result:
    """A subclass has its picture in `pictures/`. That folder lies above every result, so the package hands it down."""

    painter: ClassVar[Callable[..., str]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # so that @dataclass does not write a long one

    def picture(self, **choices: object) -> str:
        """The result as HTML that stands alone. A notebook draws it."""
        return Result.painter(self, **choices)

    def _repr_html_(self) -> str:
        return str(self.picture())

    def records(self) -> list[Json]:
        """The rows of `to_pandas`."""
        return [plain_fields(self)]

    def to_pandas(self) -> "DataFrame":
        import pandas  # importing it takes a while

        return pandas.DataFrame(self.records())

    def __repr__(self) -> str:
        if not is_dataclass(self):
            return f"<{type(self).__name__}>"
        shown = [f"{field.name}={_brief.repr(getattr(self, field.name))}" for field in fields(self) if field.repr]
        return type(self).__name__ + _short(shown, len(shown), "()")


def _short(items: Iterable[str], count: int, brackets: str) -> str:
    """As many of the items as fit, and how many are left out."""
    shown: list[str] = []
    for item in items:
        if shown and sum(map(len, shown)) + len(item) > LONGEST_WHOLE_REPR:
            shown.append(f"... and {count - len(shown):,} more")
            break
        shown.append(item)
    return f"{brackets[0]}{', '.join(shown)}{brackets[1]}"


class ResultList(Result, list[Item]):
    """An ordinary list, which `print` writes whole. The keywords become attributes, for its picture."""

    columns: tuple[str, ...] = ()  # their names, if the items are tuples

    def __init__(self, items: Iterable[Item] = (), **about: object) -> None:
        list.__init__(self, items)
        vars(self).update(about)

    def __getitem__(self, index: Any) -> Any:
        found = list.__getitem__(self, index)
        return type(self)(found, **vars(self)) if isinstance(index, slice) else found

    def records(self) -> list[Json]:
        return [self._record(item) for item in self]

    def _record(self, item: Any) -> Json:
        if self.columns:
            return dict(zip(self.columns, item if isinstance(item, tuple) else [item], strict=True))
        return item if isinstance(item, dict) else asdict(item)

    def __repr__(self) -> str:
        return _short(map(_item.repr, self), len(self), "[]")

    def __str__(self) -> str:
        return list.__repr__(self)


class ResultDict(Result, dict[str, Item]):
    """An ordinary dictionary, which `print` writes whole. The keywords become attributes, for its picture."""

    def __init__(self, items: Any = (), **about: object) -> None:
        dict.__init__(self, items)
        vars(self).update(about)

    def __repr__(self) -> str:
        return _short((f"{key!r}: {_brief.repr(value)}" for key, value in self.items()), len(self), "{}")

    def __str__(self) -> str:
        return dict.__repr__(self)
