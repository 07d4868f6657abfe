"""Show, on your own data, that hdfda agrees with R's fdapace.

A comparison needs R, its package fdapace, and rpy2. Importing this package needs none of them.
"""

from r_compat.comparison import compare, side_by_side
from r_compat.result import Comparison
from r_compat.session import RUnavailableError
from r_compat.settings import fdapace_defaults

__all__ = ["Comparison", "RUnavailableError", "compare", "fdapace_defaults", "side_by_side"]
