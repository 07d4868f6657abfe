"""Smoothing and principal components for high-dimensional functional data.

Data flow one way: a table becomes `Curves`; `fit` gives each variable a likelihood model, or
`smooth` estimates means and covariance surfaces; and a method such as `fpca` takes that result.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.3.0"

# NumPy and pandas load when a name is first used, so the command can handle Ctrl-C before that.
if TYPE_CHECKING:
    from hdfda.api import *  # noqa: F403
    from hdfda.interop.transformer import FPCATransformer as FPCATransformer
else:

    def __getattr__(name: str) -> object:
        if name[:1].isalpha() and name.isidentifier() and find_spec(f"hdfda.{name}"):
            return import_module(f"hdfda.{name}")
        if name == "FPCATransformer":  # apart, since scikit-learn is slow to import and optional
            return import_module("hdfda.interop.transformer").FPCATransformer
        api = import_module("hdfda.api")
        if name not in ("__all__", *api.__all__):
            raise AttributeError(f"module 'hdfda' has no attribute {name!r}")
        return globals().setdefault(name, getattr(api, name))

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
