import numpy as np
from scipy.stats import false_discovery_control

from hdfda.inference.multiplicity import benjamini_hochberg


def test_q_values_equal_scipys_with_ties():
    p_values = (np.random.default_rng(0).random(200) ** 3).round(2)
    np.testing.assert_allclose(benjamini_hochberg(p_values), false_discovery_control(p_values))
