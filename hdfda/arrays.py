"""Array plumbing that every layer shares: read-only results, chunks and a size limit."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np

from hdfda.errors import NoSubjectsError, TooLargeError

MAX_ARRAY_BYTES = 4e9

_STEPS = 8  # to a unit of the scale that `rounded_outwards` rounds on
_REMEMBERED_RESULTS, _REMEMBERED_BYTES = 8, 2**17

Function = TypeVar("Function", bound=Callable[..., Any])


class Frozen:
    """Base of the frozen dataclasses, which makes their arrays read-only too."""

    def __post_init__(self: Any) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = read_only(value)

    if not TYPE_CHECKING:  # or a misspelt attribute would pass the type check

        def __getattr__(self, name: str) -> Any:
            if name in getattr(type(self), "__dataclass_fields__", ()) and kept_names(self):
                raise NoSubjectsError(
                    "This needs the subjects that the model was fitted to, and it was saved "
                    "without them. Give the curves of the subjects to score, or load the whole "
                    "result: what hdfda.save wrote, or subjects.hdfda in the folder of an analysis."
                )
            return object.__getattribute__(self, name)


def restored(cls: type, kept: Mapping[str, Any]) -> Any:
    """An instance of a dataclass with only the `kept` fields and cached properties.

    Another field reads as its plain default if it has one, and is otherwise a `NoSubjectsError`.
    """
    if set(kept) == {own.name for own in dataclasses.fields(cls)}:
        return cls(**kept)
    instance: Any = object.__new__(cls)
    vars(instance).update(kept, _restored_from=tuple(kept))
    if hasattr(cls, "__post_init__"):
        with contextlib.suppress(NoSubjectsError):  # what is withheld needs no tidying
            instance.__post_init__()
    return instance


def kept_names(instance: object) -> tuple[str, ...]:
    """The attributes that `restored` gave an instance; empty if it is whole."""
    return vars(instance).get("_restored_from", ())


def remembered(function: Function) -> Function:
    """Keep the last few results of a pure `function` for small arguments, arrays among them.

    Variables are often seen at the same times, and then share what follows from those alone.
    A caller must not change a result.
    """

    @functools.lru_cache(_REMEMBERED_RESULTS)
    def of_keys(*keys: Any) -> Any:
        return function(*(own.array() if isinstance(own, _Contents) else own for own in keys))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        keys = []
        for own in arguments:
            if isinstance(own, np.ndarray) and own.nbytes > _REMEMBERED_BYTES:
                return function(*arguments)
            keys.append(
                _Contents(own.tobytes(), own.dtype, own.shape)
                if isinstance(own, np.ndarray)
                else own
            )
        return of_keys(*keys)

    return cast(Function, call)


class _Contents(NamedTuple):
    data: bytes
    dtype: np.dtype
    shape: tuple[int, ...]

    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view of `array` that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest of `values`. Dividing by it is exact, and averts overflow."""
    return math.ldexp(1.0, math.frexp(abs(values).max(initial=0.0))[1])


def quantiles(ordered: np.ndarray, shares: Any) -> Any:
    """`np.quantile` of values that are sorted already, at a tenth of its cost for a few."""
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)


def rounded_outwards(values: np.ndarray) -> np.ndarray:
    """The ends of sorted, distinct `values`, each moved out by up to a sixth of its distance.

    The steps are counted from the middle half's mean, in the median distance from it. So they
    follow a change of unit or origin, and the result says only roughly where an end is.
    """
    middle = values[len(values) // 4 : len(values) - len(values) // 4]
    centre = middle.mean()
    unit = quantiles(np.sort(abs(values - centre)), 0.5)
    steps = _STEPS * np.arcsinh((values[[0, -1]] - centre) / unit)
    return centre + unit * np.sinh(np.array([np.floor(steps[0]), np.ceil(steps[1])]) / _STEPS)


def chunks(length: int, size: int) -> Iterator[slice]:
    """Cut ``range(length)`` into consecutive slices of at most `size`."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def evenly_chosen(items: np.ndarray, count: int) -> np.ndarray:
    """The middle one of each of `count` equal runs of the `items`; all, if they are no more."""
    count = min(count, len(items))
    return items[(2 * np.arange(count) + 1) * len(items) // (2 * count)]


def check_size(what: str, shape: tuple[int, ...], alternative: str) -> None:
    """Refuse to build a float array of `shape` that is over `MAX_ARRAY_BYTES`."""
    size = 8 * math.prod(shape)
    if size > MAX_ARRAY_BYTES:
        raise TooLargeError(
            f"{what} would have shape {shape} and take {size / 1e9:,.1f} GB, over the limit of "
            f"{MAX_ARRAY_BYTES / 1e9:g} GB. {alternative}"
        )


def check_pair_table(p: int, *shape: int) -> None:
    """Refuse too large an array with an entry of `shape` for every pair of p variables."""
    check_size("The table of all pairs", (p, p, *shape), "Select fewer variables.")
