import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.coders.mvc.convolution import _by_fourier, _directly


@pytest.mark.parametrize("convolve", [_by_fourier, _directly])
@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(1, 300))
def test_values_and_gradients_are_those_of_a_padded_convolution(convolve, sizes, length):
    torch.manual_seed(length)
    words = torch.randn(length, 7, requires_grad=True)
    kernels = [torch.randn(3, 7, size, requires_grad=True) for size in sizes]

    def with_context(size):
        return F.pad(words, (0, 0, size // 2, (size - 1) // 2))

    ours = torch.stack(convolve(with_context(max(sizes)), kernels))
    expected = torch.stack([F.conv1d(with_context(kernel.shape[2]).T, kernel).T for kernel in kernels])
    torch.testing.assert_close(ours, expected, rtol=0, atol=1e-4)
    upstream = torch.randn_like(ours)
    gradients = (torch.autograd.grad(responses, [words, *kernels], upstream) for responses in (ours, expected))
    torch.testing.assert_close(*gradients, rtol=0, atol=2e-4)
