import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference import literal_features, literal_logits, literal_loss
from medcode_spark.coders.mvc.device import DeviceMvc
from medcode_spark.coders.mvc.fast import FastMvc
from medcode_spark.coders.mvc.settings import MvcSettings
from tests.support.models import DEVICE, LABELS, as_arrays, random_network

ATTENTIONS = st.sampled_from(["linear", "softmax"])
KERNELS = st.lists(st.integers(1, 20), min_size=1, max_size=4).map(tuple)
LENGTHS = st.lists(st.integers(1, 150), min_size=1, max_size=4)


def documents_of(lengths):
    return [torch.randint(1, 14, (length,)) for length in lengths]


def in_memory(name, shape, blocks):
    array = np.concatenate(list(blocks))
    array.flags.writeable = False
    return array


@given(ATTENTIONS, KERNELS, LENGTHS)
def test_training_form_has_the_values_and_gradients_of_the_printed_equations(attention, kernels, lengths):
    network, weights = random_network(
        MvcSettings(attention=attention, kernel_sizes=kernels, filters=5, description_weight=0.3)
    )
    documents, gold = documents_of(lengths), (torch.rand(len(lengths), len(LABELS)) < 0.4).float()
    gold[0, 1] = 1
    titles = documents_of(range(len(LABELS)))  # the first label has no title
    padded = torch.nn.utils.rnn.pad_sequence(titles, batch_first=True)[gold.any(0)]
    losses = network.loss(weights["embedding"], documents, gold, padded)
    expected = torch.stack(
        [
            literal_loss(weights, tokens, row, titles, longest=200, strength=0.3, softmax=attention == "softmax")
            for tokens, row in zip(documents, gold, strict=True)
        ]
    )
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-4)
    ours, theirs = (torch.autograd.grad(loss.sum(), list(weights.values())) for loss in (losses, expected))
    for name, actual, wanted in zip(weights, ours, theirs, strict=True):
        real_rows = slice(name == "embedding", None)
        torch.testing.assert_close(actual[real_rows], wanted[real_rows], rtol=1e-3, atol=1e-4)


@given(ATTENTIONS, KERNELS, LENGTHS, st.booleans())
def test_fast_form_has_the_values_of_the_printed_equations(attention, kernels, lengths, tables):
    settings = MvcSettings(attention=attention, kernel_sizes=kernels, filters=5)
    _, weights = random_network(settings)
    fast, documents = FastMvc(settings, as_arrays(weights), 200), documents_of(lengths)
    if tables:
        fast.precompute(in_memory)
    expected = torch.stack([literal_logits(weights, tokens, 200, attention == "softmax") for tokens in documents])
    logits, _ = fast.logits([tokens.numpy() for tokens in documents])
    np.testing.assert_allclose(logits, expected.detach(), atol=1e-4)


@pytest.mark.parametrize("faster", ["_convolve", "_look_up"])
@given(ATTENTIONS, KERNELS, st.lists(st.integers(0, 150) | st.just(8200), min_size=1, max_size=3))
def test_on_a_device_the_faster_way_is_chosen_and_agrees_with_the_fast_form(faster, attention, kernels, lengths):
    class Timed(DeviceMvc):
        def _seconds(self, respond):
            return respond.__name__ != faster

    settings = MvcSettings(attention=attention, kernel_sizes=kernels, filters=5)
    parts = settings, as_arrays(random_network(settings)[1]), 200
    on_device, documents = Timed(*parts, DEVICE), [tokens.numpy() for tokens in documents_of(lengths)]
    assert on_device._respond.__name__ == faster
    np.testing.assert_allclose(
        on_device.logits(documents)[0], FastMvc(*parts).logits(documents)[0], atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("attention", ["linear", "softmax"])
@pytest.mark.parametrize("length", [2047, 2049, 40_000])
def test_chunks_add_up_and_the_best_token_is_the_evidence(attention, length):
    settings = MvcSettings(attention=attention, filters=5)
    network, weights = random_network(settings)
    (tokens,) = documents_of([length])
    fast = FastMvc(settings, as_arrays(weights), 200)
    logits, (reading,) = fast.logits([tokens.numpy()])
    with torch.no_grad():
        np.testing.assert_allclose(logits, network(weights["embedding"], [tokens]), atol=1e-4)
        C = literal_features(weights, tokens)
        shares = C @ weights["attention"].T
        added = ((shares.softmax(0) if attention == "softmax" else shares) * (C @ weights["output"].T)).numpy()
    heights, positions = fast.peaks(reading, np.arange(len(LABELS)))
    np.testing.assert_allclose(heights[:, 0], added.max(0), rtol=1e-3)
    np.testing.assert_allclose(heights, np.take_along_axis(added.T, positions, 1), rtol=1e-3)
    assert (np.diff(heights) <= 0).all()
    assert (np.diff(np.sort(positions)) >= fast.widest).all()


def test_a_document_far_longer_than_any_in_training_scores_like_one_of_that_length():
    settings = MvcSettings(filters=5)
    fast = FastMvc(settings, as_arrays(random_network(settings, longest=1000)[1]), 1000)
    tokens = documents_of([1000])[0].numpy()
    (once, repeated), _ = fast.logits([tokens, np.tile(tokens, 100)])
    assert np.abs(once).max() > 1
    np.testing.assert_allclose(repeated, once, atol=0.03 * np.abs(once).max())


def test_under_bf16_the_gram_sums_stay_in_full_precision():
    network, weights = random_network(MvcSettings(filters=5), longest=5000)
    documents = documents_of([5000])
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        logits, (C,) = network(weights["embedding"], documents), network.convolve(weights["embedding"], documents)
    pooled = ((network.attention @ (C.T @ C)) * network.output).sum(1)
    expected = pooled + network.bias + (network.length_weight + network.length_bias).sigmoid()
    torch.testing.assert_close(logits[0], expected)
