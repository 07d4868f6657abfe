"""The classes that a saved file may hold, under names that never change.

Renaming or moving a class only needs its line here updated. Adding, removing or renaming one of
its fields changes the format: see docs/saving.md.
"""

from hdfda.applications.fpca.components import Components
from hdfda.applications.fpca.model import CurveModel
from hdfda.applications.fpca.result import FPCA
from hdfda.applications.fpca.spikes import SpikeLimits
from hdfda.data.curves import Curves
from hdfda.data.history import History
from hdfda.data.times import Clock
from hdfda.simulation.design import Simulation
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.source import SurfaceSource

VERSION = 1

KINDS: dict[str, type] = {
    "curves": Curves,
    "history": History,
    "clock": Clock,
    "smoothed": Smoothed,
    "covariance": Covariance,
    "surface source": SurfaceSource,
    "fpca": FPCA,
    "components": Components,
    "curve model": CurveModel,
    "spike limits": SpikeLimits,
    "simulation": Simulation,
}
