import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.coders.mvc import panels


def product(left, columns):
    packed = panels.pack(columns)
    # The spare row shows a write past the end.
    out = np.full((len(left) + 1, len(packed) * panels.WIDTH), np.nan, np.float32)
    panels.multiply(left, packed, out[:-1])
    assert np.isnan(out[-1]).all()
    return out[:-1, : len(columns)]


@given(st.integers(0, 20), st.integers(1, 1100), st.integers(0, 150))
def test_it_is_a_matrix_product_whose_rows_do_not_depend_on_each_other(rows, depth, width):
    random = np.random.default_rng(0)
    left, columns = (random.normal(size=(count, depth)).astype(np.float32) for count in (rows, width))
    whole = product(left, columns)
    np.testing.assert_allclose(whole, left @ columns.T, atol=1e-3)
    np.testing.assert_array_equal(product(left[1:], columns), whole[1:])
