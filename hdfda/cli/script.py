"""Write down each library call as it is made, so that the Python shown is the Python that ran."""

import inspect
import math
import os
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")

_LINE_LENGTH = 88


class Script:
    """The lines of a Python program, and the names that its values go by."""

    def __init__(self) -> None:
        self._lines = ["import hdfda", ""]
        # By identity. The value is held too, or another could take its id.
        self._names: dict[int, tuple[str, object]] = {}
        self._results: dict[str, None] = {}
        self._paths: dict[str, None] = {}

    def call(
        self, name: str, function: Callable[..., Value], /, *given: Any, **named: Any
    ) -> Value:
        """Call a public function or method, and write it down without its default arguments."""
        parameters = inspect.signature(function).parameters
        arguments = [self._source(value) for value in given] + [
            f"{key}={self._source(value)}"
            for key, value in named.items()
            if self._source(value) != repr(parameters[key].default)
        ]
        owner = self._source(function.__self__) if inspect.ismethod(function) else "hdfda"
        inside = ", ".join(arguments)
        if len(f"{name} = {owner}.{function.__name__}({inside})") > _LINE_LENGTH:
            inside = "\n" + "".join(f"    {argument},\n" for argument in arguments)
        return self.assign(
            name, f"{owner}.{function.__name__}({inside})", function(*given, **named)
        )

    def assign(self, name: str, expression: str, value: Value) -> Value:
        """Write ``name = expression``, where the `expression` gives `value`."""
        self._lines.append(f"{name} = {expression}")
        self._results[name] = None
        return self.known_as(name, value)

    def known_as(self, expression: str, value: Value) -> Value:
        """Let the `expression` stand for `value` in later calls."""
        self._names[id(value)] = expression, value
        return value

    def _source(self, value: Any) -> str:
        if id(value) in self._names:
            return self._names[id(value)][0]
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if isinstance(value, str | os.PathLike) and os.path.isfile(os.path.expanduser(value)):
            self._paths[repr(value)] = None
        return repr(value)

    def without_paths(self) -> str:
        """The program, with FILE_1, FILE_2 and so on in place of the user's files."""
        text = str(self)
        for number, path in enumerate(self._paths, 1):
            text = text.replace(path, f"FILE_{number}")
        return text

    def __str__(self) -> str:
        return "\n".join([*self._lines, "", f"print({', '.join(self._results)}, sep='\\n\\n')\n"])
