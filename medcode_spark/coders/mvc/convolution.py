"""Several convolutions of one long sequence, for training. A shorter kernel is centred within the widest.

Shapes: N outputs, E embedding dimensions, F filters. The input has the widest kernel's context on both sides.
"""

from collections.abc import Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

_BLOCK = 64


def convolve(words: Tensor, kernels: Sequence[Tensor]) -> list[Tensor]:
    """An (N, F) response to each (F, E, taps) kernel."""
    in_full_precision_on_cpu = words.is_cpu and not torch.is_autocast_enabled("cpu")
    return (_by_fourier if in_full_precision_on_cpu else _directly)(words, kernels)


def _blocks(words: Tensor, outputs: int, widest: int) -> Tensor:
    """(blocks, E, inputs): overlapping stretches that each give `outputs` responses."""
    spare = -(len(words) - widest + 1) % outputs
    return F.pad(words, (0, 0, 0, spare)).unfold(0, outputs + widest - 1, outputs)


def _directly(words: Tensor, kernels: Sequence[Tensor]) -> list[Tensor]:
    """Blocks of one size, channels last: cuDNN then reuses one tuned kernel for every batch."""
    widest = max(kernel.shape[2] for kernel in kernels)
    blocks = _blocks(words, _BLOCK, widest).transpose(1, 2).contiguous()[:, None].permute(0, 3, 1, 2)
    responses = []
    for kernel in kernels:
        seen = blocks.narrow(3, widest // 2 - kernel.shape[2] // 2, _BLOCK + kernel.shape[2] - 1)
        response = F.conv2d(seen, kernel[:, :, None].contiguous(memory_format=torch.channels_last))
        responses.append(response.permute(0, 2, 3, 1).flatten(0, 2)[: len(words) - widest + 1])
    return responses


def _by_fourier(words: Tensor, kernels: Sequence[Tensor]) -> list[Tensor]:
    """Overlap-save: a third of the arithmetic at the paper's size, all of it in plain matrix products."""
    widest = max(kernel.shape[2] for kernel in kernels)
    from_words, from_taps, to_outputs = _transforms(widest)
    blocks = _blocks(words, len(to_outputs), widest).permute(2, 0, 1)
    spectra = torch.tensordot(from_words, blocks, 1)
    responses = []
    for kernel in kernels:
        taps = from_taps.narrow(1, widest // 2 - kernel.shape[2] // 2, kernel.shape[2])
        products = spectra @ torch.tensordot(taps, kernel.permute(2, 1, 0), 1)
        response = torch.tensordot(to_outputs, products, 1).transpose(0, 1)
        responses.append(response.flatten(0, 1)[: len(words) - widest + 1])
    return responses


@cache
def _transforms(widest: int) -> tuple[Tensor, Tensor, Tensor]:
    """Real matrices A, B and C such that C((Ax) * (Bw)) slides w along a block x.

    They are the discrete Fourier transform and its inverse, with each complex product done as three real ones.
    """
    size = 4 * widest - 1  # odd, so that every frequency but the first has a conjugate twin
    angles = torch.outer(torch.arange(1, size // 2 + 1), torch.arange(size)).double() * (2 * torch.pi / size)
    cos, sin, constant = angles.cos(), angles.sin(), torch.ones(1, size)
    forward = torch.cat([constant, cos, sin, cos + sin])
    taps = torch.cat([constant, cos, sin, cos - sin])
    inverse = torch.cat([constant / 2, cos - sin, cos + sin, sin]) * (2 / size)
    return forward.float(), taps[:, :widest].float(), inverse[:, : size - widest + 1].T.float().contiguous()
