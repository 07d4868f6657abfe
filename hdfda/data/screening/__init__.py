"""The one rule for observations that no fit should rest on: copies, stray times, doubted values.

docs/methods.md states it in full, under "Screening".
"""

from hdfda.data.screening.result import Screening
from hdfda.data.screening.screen import screen
from hdfda.data.screening.values import Limits

__all__ = ["Limits", "Screening", "screen"]
