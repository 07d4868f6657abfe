"""Related variables with a known truth, for the tests of the joint model."""

import numpy as np
import pandas as pd

import hdfda


def related(seed, n=150, visits=6, curves=0.8, errors=0.6, p=3, noise=0.5):
    """A long table of levels, slopes and errors with these correlations, and its true curves."""
    rng = np.random.default_rng(seed)

    def draws(rho, *shape):
        return rng.multivariate_normal(np.zeros(p), rho + (1 - rho) * np.eye(p), shape)

    times = np.sort(rng.uniform(size=(n, visits)))
    truth = draws(curves, n, 1) + draws(curves, n, 1) * (times[..., None] - 0.5)
    subject, _, variable = np.indices(truth.shape)
    columns = {
        "subject": subject,
        "variable": np.array([f"v{j}" for j in range(p)])[variable],
        "time": np.broadcast_to(times[..., None], truth.shape),
        "value": truth + noise * draws(errors, n, visits),
        "truth": truth,
    }
    return pd.DataFrame({name: own.ravel() for name, own in columns.items()})


def curves_of(table):
    return hdfda.Curves.from_long(table.drop(columns="truth"))


def hidden(table, seed, share=0.15):
    """The curves of the rows that stay, and the rows that are hidden, inside their time range."""
    is_hidden = np.random.default_rng(seed).random(len(table)) < share
    is_hidden &= table["time"].between(*table["time"].quantile([0.01, 0.99]))
    return curves_of(table[~is_hidden]), table[is_hidden]


def squared_error(table, against="value"):
    return np.mean((table["fitted"] - table[against]) ** 2)


def coverage(table, against="value"):
    return table[against].between(table["lower"], table["upper"]).mean()
