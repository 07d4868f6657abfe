"""The errors and warnings that hdfda raises on purpose."""

import numbers
from collections.abc import Collection, Hashable


class HdfdaError(ValueError):
    """A request that hdfda cannot meet. The message gives the cause and a remedy."""


class DataError(HdfdaError):
    """The observations cannot be read or used as they are."""


class LabelError(HdfdaError, KeyError):
    """A subject, variable or column label matches nothing."""

    __str__ = ValueError.__str__  # KeyError would put the whole message in quotes


class BandwidthError(HdfdaError):
    """A bandwidth is invalid, or leaves a window with too little data."""


class TooLargeError(HdfdaError):
    """A request is past a stated limit of size."""


class NoSubjectsError(HdfdaError):
    """A request needs the fitted subjects, and the model was saved without them."""


class HdfdaWarning(UserWarning):
    """The result is valid, but is not quite what was asked for."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option `name` whose `value` is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise HdfdaError(f"Unknown {name} {value!r}. Use one of: {', '.join(map(repr, choices))}.")


def whole(name: str, value: object, least: int = 1) -> int:
    """The option `name` as an int, refused unless it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise HdfdaError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_flag(name: str, value: object) -> None:
    """Refuse an option that is not True or False, such as "no", which would count as true."""
    if not isinstance(value, Hashable) or value not in (True, False):
        raise HdfdaError(f"{name} must be True or False, not {value!r}.")


def check_level(level: object) -> None:
    """Refuse a coverage that is not strictly between 0 and 1."""
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise HdfdaError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def check_type(name: str, value: object, expected: type, source: str) -> None:
    """Refuse an argument of the wrong type, naming the `source` of a right one."""
    if not isinstance(value, expected):
        raise HdfdaError(
            f"{name} must be a {expected.__name__}, not a {type(value).__name__}. "
            f"Get one from {source}."
        )
