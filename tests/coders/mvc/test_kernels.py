import numpy as np

from medcode_spark.coders.mvc.kernels import _tanh_in_place


def test_tanh_is_exact_to_single_precision_and_keeps_nan():
    magnitudes = np.concatenate([[0, np.inf, np.nan], np.geomspace(1e-20, 1e30, 1000), np.linspace(0, 12, 100_000)])
    values = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    expected = np.tanh(values.astype(np.float64))
    _tanh_in_place(values)
    np.testing.assert_allclose(values, expected, rtol=5e-7)
