"""Every public function and method says what it takes and gives, and shows how it is used."""

import inspect
import re
from functools import cached_property

import hdfda
from hdfda.interop.kinds import KINDS, class_of
from hdfda.results.base import Result


def public_members():
    """Each function, method and property that users reach, under the name of its definition."""
    exported = [hdfda.FPCATransformer]
    exported += [getattr(own, name) for own in (hdfda, hdfda.solvers) for name in own.__all__]
    exported += [
        own for own in vars(hdfda.datasets).values() if inspect.getmodule(own) is hdfda.datasets
    ]
    exported += [cls for cls in map(class_of, KINDS) if issubclass(cls, Result)]
    found = [own for own in exported if inspect.isfunction(own)]
    for cls in filter(inspect.isclass, exported):
        for name in dir(cls):
            if not name.startswith("_"):
                found.append(inspect.getattr_static(cls, name))
    for member in found:
        is_property = isinstance(member, property | cached_property)
        for wrapper in ("fget", "func", "__func__", "__wrapped__"):
            member = getattr(member, wrapper, member)
        if inspect.isfunction(member) and member.__module__.startswith("hdfda."):
            yield member, is_property


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def faults_of(function, is_property):
    if not (text := inspect.getdoc(function)):
        return ["no docstring"]
    if is_property:
        return []
    signature = inspect.signature(function)
    arguments = [name for name in signature.parameters if name not in ("self", "cls")]
    entries = re.findall(r"^[*\w][^:\n]*", section(text, "Parameters"), re.MULTILINE)
    named = re.findall(r"\w+", " ".join(entries))
    faults = [f"no entry for {name}" for name in arguments if name not in named]
    faults += [f"no argument {name}" for name in named if name not in arguments]
    gives = section(text, "Returns") or section(text, "Yields")
    if arguments and signature.return_annotation is not None and not gives:
        faults.append("no Returns")
    return faults + ["no example"] * (">>> " not in section(text, "Examples"))


def test_every_public_function_and_method_is_documented():
    members = dict(public_members())
    assert {hdfda.read, hdfda.Curves.from_long.__func__, hdfda.Regression.plot} <= set(members)
    missing = [
        f"{function.__module__}.{function.__qualname__}: {', '.join(faults)}"
        for function, is_property in members.items()
        if (faults := faults_of(function, is_property))
    ]
    assert not missing, "\n".join(["", *sorted(missing)])


def test_each_kind_of_gap_is_noticed():
    def function(first, second) -> int:
        """Add.

        Parameters
        ----------
        first, third : int
            Not the second.
        """

    expected = ["no entry for second", "no argument third", "no Returns", "no example"]
    assert faults_of(function, False) == expected
