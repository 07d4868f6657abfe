"""Slow, obvious versions of the estimators in the paper. They share no code with hdfda."""

import numpy as np

KERNELS = {
    "epanechnikov": lambda x: 0.75 * np.maximum(1 - x**2, 0),
    "quartic": lambda x: 15 / 16 * np.maximum(1 - x**2, 0) ** 2,
    "rectangular": lambda x: 0.5 * (abs(x) <= 1),
    "gaussian": lambda x: np.exp(-(x**2) / 2),
    "gausvar": lambda x: np.exp(-(x**2) / 2) * (1.25 - 0.25 * x**2),
}


def least_squares_intercept(columns, response, weights):
    design = np.column_stack([np.ones(len(response)), *columns])
    weighted = design.T * weights  # weights may be negative, so no square root
    return np.linalg.lstsq(weighted @ design, weighted @ response, rcond=1e-14)[0][0]


def local_line(times, values, weights, points, bandwidth, kernel):
    offsets = ((times - point) / bandwidth for point in points)
    return np.array(
        [least_squares_intercept([x], values, weights * KERNELS[kernel](x)) for x in offsets]
    )


def observations(table, variable, kernel, bandwidth, scheme):
    """One variable's rows, with each one's curve length, weight and residual."""
    rows = table[table["variable"] == variable].reset_index(drop=True).reset_index()
    rows["count"] = rows.groupby("subject")["time"].transform("size")
    if not isinstance(scheme, str):
        rows["weight"] = scheme[variable].loc[rows["subject"]].to_numpy()
    else:
        share = bandwidth / (table["time"].max() - table["time"].min())
        rows["weight"] = {
            "observation": 1.0,
            "subject": 1 / rows["count"],
            "optimal": 1 / (1 / share + rows["count"] - 1),
        }[scheme]
    rows["residual"] = rows["value"] - mean(rows, rows["time"], bandwidth, kernel)
    return rows


def mean(rows, points, bandwidth, kernel):
    arrays = (rows[name].to_numpy() for name in ["time", "value", "weight"])
    return local_line(*arrays, points, bandwidth, kernel)


def raw_products(left, right, by_subject=False, drop_same_visit=False):
    """Both times, the product and the weight of every pair of observations within a subject."""
    pairs = left.merge(right, on="subject")
    weights = pairs["weight_x"] * pairs["weight_y"]
    if left is right:
        keep = pairs["index_x"] != pairs["index_y"]
        if by_subject:
            weights = 1 / (pairs["count_x"] * (pairs["count_x"] - 1))
    else:
        keep = (pairs["time_x"] != pairs["time_y"]) | (not drop_same_visit)
    columns = pairs["time_x"], pairs["time_y"], pairs["residual_x"] * pairs["residual_y"], weights
    return [column[keep].to_numpy() for column in columns]


def surface(products, grid, bandwidths, kernel):
    s, t, response, weights = products
    fitted = np.empty((len(grid), len(grid)))
    for a, b in np.ndindex(fitted.shape):
        x, y = (s - grid[a]) / bandwidths[0], (t - grid[b]) / bandwidths[1]
        local = weights * KERNELS[kernel](x) * KERNELS[kernel](y)
        fitted[a, b] = least_squares_intercept([x, y], response, local)
    return fitted


def noise_variance(rows, bandwidth, kernel):
    """Yao, Mueller and Wang (2005), with the axes turned by 45 degrees."""
    low, high = np.quantile([rows["time"].min(), rows["time"].max()], [0.25, 0.75])
    points = np.linspace(low, high, 27)
    total = mean(rows.assign(value=rows["residual"] ** 2), points, bandwidth, kernel)
    s, t, response, weights = raw_products(rows, rows)
    ridge = []
    for point in points:
        across, along = (s - t) / 2**0.5 / bandwidth, (s + t - 2 * point) / 2**0.5 / bandwidth
        local = weights * KERNELS[kernel](across) * KERNELS[kernel](along)
        ridge.append(least_squares_intercept([across**2, along], response, local))
    return np.trapezoid(total - ridge, points) / (high - low)


def on_times(times, grid, functions):
    return np.array([np.interp(times, grid, function) for function in functions])


def pace(times, values, grid, mean, eigenvalues, eigenfunctions, noise_variance):
    """Equation (17) with its T x T matrix: the scores' conditional mean and covariance."""
    phi = on_times(times, grid, eigenfunctions)
    gain = (eigenvalues[:, None] * phi) @ np.linalg.inv(
        phi.T @ np.diag(eigenvalues) @ phi + noise_variance * np.eye(len(times))
    )
    scores = gain @ (values - np.interp(times, grid, mean))
    return scores, np.diag(eigenvalues) - gain @ phi.T * eigenvalues
