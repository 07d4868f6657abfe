"""Simulated studies of two arms, for the benchmark of tests and effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import hdfda

SHAPES = {
    "none": lambda t: 0 * t,
    "shift": lambda t: 1 + 0 * t,
    "drift": lambda t: t,
    "bump": lambda t: np.exp(-0.5 * ((t - 0.6) / 0.06) ** 2),
}


@dataclass(frozen=True)
class Study:
    """Curves with a level, a slope and a smooth process, and an error of 0.5.

    `spread` multiplies all that varies in the first arm, which is the treated one. With `dropout`,
    a subject leaves after a high value, far more often in that arm. `correlation` is between
    variables. With `wiggle=0` the curves are straight lines around the mean.
    """

    sizes: tuple[int, int] = (20, 20)
    visits: int = 8
    is_regular: bool = True
    family: str = "gaussian"
    spread: float = 1.0
    dropout: bool = False
    replicates: int = 1
    correlation: float = 0.0
    wiggle: float = 0.5

    def draw(
        self, sizes: np.ndarray, shape: str, seed: int
    ) -> tuple[hdfda.Curves, pd.DataFrame, pd.DataFrame]:
        """The curves, covariates and long table of a variable for each of the effect's `sizes`."""
        rng, n, p = np.random.default_rng(seed), sum(self.sizes), len(sizes)
        treated = (np.arange(n) < self.sizes[0])[:, None, None]
        t = np.broadcast_to(np.linspace(0, 1, self.visits), (n, 1, self.visits))
        if not self.is_regular:
            t = np.sort(rng.random(t.shape))

        def normal(*size: int) -> np.ndarray:
            shared, own = rng.normal(size=size), rng.normal(size=(p, *size))
            return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

        def course(count: int) -> np.ndarray:
            waves = sum(normal(n, count, 1) * np.cos(np.pi * k * t) / k for k in range(1, 6))
            lines = 0.8 * normal(n, count, 1) + 0.8 * normal(n, count, 1) * (t - 0.3)
            return lines + self.wiggle * waves

        z = course(1) + 0.5 * normal(n, self.replicates, self.visits)
        if self.replicates > 1:
            z += 0.6 * course(self.replicates)
        z = z * np.where(treated, self.spread, 1.0) + 0.7 * np.sin(4 * t)
        z += sizes[:, None, None, None] * treated * SHAPES[shape](t)
        is_seen = np.ones(z.shape, bool)
        if self.dropout:
            leaves = rng.random(z.shape) < np.where(treated, 0.3, 0.06) / (1 + np.exp(2 - 2 * z))
            is_seen[..., 1:] = np.cumsum(leaves, axis=-1)[..., :-1] == 0
        variable, subject, replicate, _ = np.nonzero(is_seen)
        table = pd.DataFrame({"subject": subject, "variable": variable})
        table["time"] = np.broadcast_to(t, z.shape)[is_seen]
        table["value"] = self._values(z[is_seen], rng)
        if self.replicates > 1:
            table["replicate"] = replicate
        covariates = pd.DataFrame({"arm": np.where(treated.ravel(), "drug", "control")})
        return hdfda.Curves.from_long(table), covariates, table

    def true_effect(self, size: float, shape: str, times: np.ndarray) -> np.ndarray:
        """The difference of the arms' means on the data's scale, from 200,000 subjects."""
        if self.family == "gaussian" or not size:
            return size * SHAPES[shape](times)
        waves = sum((self.wiggle * np.cos(np.pi * k * times) / k) ** 2 for k in range(1, 6))
        spread = np.sqrt(0.64 * (1 + (times - 0.3) ** 2) + waves + 0.25)
        z = np.random.default_rng(0).normal(size=(200_000, 1)) * spread + 0.7 * np.sin(4 * times)
        both = (z + size * SHAPES[shape](times), z)
        drug, control = (self._values(own, np.random.default_rng(1)).mean(axis=0) for own in both)
        return drug - control

    def _values(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return {
            "gaussian": lambda: z,
            "lognormal": lambda: np.exp(0.7 * z),
            "binary": lambda: z > 0.5,
            "rare": lambda: z > 2.0,
            "ordinal": lambda: np.digitize(z, [-0.8, 0.2, 1.0, 1.8]),
            "count": lambda: rng.poisson(np.exp(0.8 * z)),
            "limited": lambda: np.maximum(np.exp(0.5 * z), 1.0),
        }[self.family]().astype(float)


NULL_STUDIES = {
    "6 against 6": Study((6, 6)),
    "8 against 40, the 8 with 3 times the spread": Study((8, 40), 6, spread=3.0),
    "8 against 40, the 8 with a third of the spread": Study((8, 40), 6, spread=1 / 3),
    "150 against 150, irregular visits": Study((150, 150), 4, False),
    "Lognormal": Study((15, 15), 6, False, "lognormal"),
    "Yes or no": Study(family="binary"),
    "A rare yes, 8 against 40": Study((8, 40), family="rare"),
    "Grades": Study((15, 15), 6, family="ordinal"),
    "Counts": Study((10, 10), 6, family="count"),
    "Dropout after high values, mostly in one arm": Study((30, 30), 6, dropout=True),
    "3 replicates, 8 against 8": Study((8, 8), 6, replicates=3),
}
