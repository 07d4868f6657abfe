"""The vector type of the compiled loops, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose

from hdfda.compiling import compiled
from hdfda.compiling.lanes import WIDTH, aligned, cos_and_sin, expm1, lanes, total


@compiled
def _functions_of(numbers):
    results, whole = aligned((1, 3, len(numbers)))[0], 0.0
    x, out = lanes(numbers), lanes(results)
    for k in range(len(x)):
        out[0, k] = expm1(x[k])
        out[1, k], out[2, k] = cos_and_sin(x[k])
        whole += total(1 - x[k] / 2)
    return results, whole


def test_the_functions_are_numpys_to_rounding():
    sizes = np.geomspace(1e-12, 3000, 100 * WIDTH)
    x = np.append(sizes, -sizes).reshape(-1, WIDTH)
    (rise, cosine, sine), whole = _functions_of(x)
    assert_allclose(rise[x < 10], np.expm1(x[x < 10]), rtol=1e-13)
    assert_allclose(rise[x < 40], np.expm1(x[x < 40]), rtol=1e-10)
    assert_allclose([cosine, sine], [np.cos(x), np.sin(x)], rtol=0, atol=1e-12)
    assert_allclose(sine[abs(x) < 1], np.sin(x[abs(x) < 1]), rtol=1e-14)
    assert_allclose(whole, x.size, atol=1e-9)
    assert rise.ctypes.data % 64 == 0
