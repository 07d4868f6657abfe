"""Fit curves with sums of products of a number and a function, on plain arrays.

The curves form a table. Curve (a, b) is modelled as ``sum_l numbers[b, l] * functions[a, l]``, so
the rows own the functions and the columns the numbers. With variables as the rows, that is scalar
factors with functional loadings. With subjects as the rows, it is functional factors with scalar
loadings.

Both sides have a Gaussian prior that is estimated with them, by variational EM. On dense curves
the fit is the eigenanalysis of their covariance. On sparse ones the prior fills in what a row's
own observations leave open.
"""

from typing import NamedTuple

import numpy as np

_MOST_SWEEPS = 200
_TOLERANCE = 1e-5  # on the change of the share of the variance that is left unexplained
_LEAST_NOISE = 1e-8


class CurveTable(NamedTuple):
    """Sums over each curve's observations, in a basis of d functions.

    Attributes
    ----------
    grams : ndarray of shape (n_rows, n_columns, d, d)
        Of the products of two basis functions.
    loads : ndarray of shape (n_rows, n_columns, d)
        Of the products of a value and a basis function. Values have a mean square of 1.
    n_observations : float
    """

    grams: np.ndarray
    loads: np.ndarray
    n_observations: float


class Bilinear(NamedTuple):
    """A fit of rank r.

    Attributes
    ----------
    functions : ndarray of shape (n_rows, r, d)
    numbers : ndarray of shape (n_columns, r)
    function_moments, number_moments : ndarray of shape (r, d, r, d) and (r, r)
        Their second moments over the rows and the columns, with what is uncertain of them.
    """

    functions: np.ndarray
    numbers: np.ndarray
    function_moments: np.ndarray
    number_moments: np.ndarray


def fit_bilinear(table: CurveTable, numbers: np.ndarray, variances: np.ndarray) -> Bilinear:
    """Alternate between the two sides.

    The start is `numbers`, of shape (n_columns, r) and mean square 1, and the `variances` of a
    curve's coefficients, of shape (d,).
    """
    n_rows, n_columns, d = table.loads.shape
    r = numbers.shape[1]
    grams = np.ascontiguousarray(table.grams).reshape(n_rows, n_columns, d * d)
    squares = numbers[:, :, None] * numbers[:, None]
    function_moments, number_moments = np.diag(np.tile(variances, r)), np.eye(r)
    noise = 1.0
    for _ in range(_MOST_SWEEPS):
        precision = (squares.reshape(n_columns, -1).T @ grams).reshape(n_rows, r, r, d, d)
        precision = precision.swapaxes(2, 3).reshape(n_rows, r * d, r * d)
        information = (numbers.T @ table.loads).reshape(n_rows, r * d)
        functions, products = _posterior(function_moments, precision / noise, information / noise)
        functions, function_moments = functions.reshape(n_rows, r, d), products.mean(axis=0)

        products = products.reshape(n_rows, r, d, r, d).transpose(0, 2, 4, 1, 3)
        precision = (grams @ products.reshape(n_rows, d * d, r * r)).sum(axis=0).reshape(-1, r, r)
        information = (table.loads @ functions.mT).sum(axis=0)
        numbers, squares = _posterior(number_moments, precision / noise, information / noise)
        number_moments = squares.mean(axis=0)

        explained = 2 * np.vdot(information, numbers) - np.vdot(precision, squares)
        previous, noise = noise, max(1 - float(explained) / table.n_observations, _LEAST_NOISE)
        if abs(previous - noise) < _TOLERANCE:
            break
    return Bilinear(functions, numbers, function_moments.reshape(r, d, r, d), number_moments)


def _posterior(
    prior: np.ndarray, precision: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Means, (m, K), and second moments, (m, K, K), under a `prior` that may be singular."""
    covariance = np.linalg.solve(np.eye(len(prior)) + prior @ precision, prior[None])
    means = (covariance @ information[:, :, None])[:, :, 0]
    return means, (covariance + covariance.mT) / 2 + means[:, :, None] * means[:, None]
