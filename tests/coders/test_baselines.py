import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from medcode_spark.coders.leam.coder import LeamCoder
from medcode_spark.coders.mvc import coder as mvc
from medcode_spark.coders.mvc.settings import MvcSettings
from medcode_spark.coders.svm.classifier import tf_idf, word_counts
from medcode_spark.coders.svm.problem import Problem, fit_nodes
from medcode_spark.codes.hierarchy import ancestors
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code, Encounter, Note
from medcode_spark.storage import Location
from medcode_spark.training.shards import Example
from tests.support.models import LABELS, VOCABULARY, WORDS, as_arrays, random_leam, random_network

TEXTS = st.lists(st.sampled_from([*WORDS, "unheard"]), min_size=1, max_size=40).map(" ".join)


def ids_and_encounter(text):
    return torch.tensor(VOCABULARY.encode([text]).ids).long(), [Encounter("e", (Note("n", text),))]


@given(TEXTS, st.integers(1, 10))
def test_caml_is_a_biased_convolution_with_softmax_attention(text, size):
    settings = MvcSettings(kernel_sizes=(size,), filters=5, filter_bias=True, attention="softmax", length_term=False)
    (network, weights), (ids, encounters) = random_network(settings), ids_and_encounter(text)
    words = weights["embedding"][ids].T
    H = F.conv1d(words, weights["views.0.weight"], weights["filter_bias"], padding=size // 2)[:, : len(ids)].tanh()
    logits = ((weights["attention"] @ H).softmax(1) @ H.T * weights["output"]).sum(1) + weights["bias"]
    torch.testing.assert_close(network(weights["embedding"], [ids])[0], logits, atol=1e-4, rtol=0)
    described, files = mvc.pack(settings, VOCABULARY, as_arrays(weights), 200)
    manifest = Manifest(kind="mvc", systems=(), threshold=0.5, settings=described, labels=LABELS, descriptions=())
    coder = mvc.load(manifest, files, bulk=False, device=None)
    np.testing.assert_allclose(coder.score(encounters).scores[0], logits.sigmoid().detach(), atol=1e-5)


def test_dr_caml_pulls_the_output_vector_of_a_billed_code_and_nothing_else():
    gradients = []
    for weight in (1, 2):
        network, weights = random_network(MvcSettings(filters=5, regularised="output", description_weight=weight))
        loss = network.loss(weights["embedding"], [torch.arange(1, 9)], torch.eye(7)[[2]], torch.tensor([[3, 4]]))
        gradients.append(torch.autograd.grad(loss, [weights["output"], weights["attention"]]))
    output, attention = (~torch.isclose(*pair).all(1) for pair in zip(*gradients, strict=True))
    assert (output.nonzero().tolist(), attention.any()) == ([[2]], False)


@given(TEXTS | st.just("fever no cough " * 700), st.integers(0, 4))
def test_leam_has_the_values_of_its_printed_equations(text, radius):
    (network, weights), (ids, encounters) = random_leam(radius), ids_and_encounter(text)
    words = weights["embedding"][ids]
    G = F.cosine_similarity(weights["label_vectors"][:, None], words[None], dim=2)
    u = (F.conv1d(G[:, None], weights["window"][None, None], padding=radius)[:, 0].T + weights["label_bias"]).relu()
    logits = weights["output"] @ (u.amax(1).softmax(0) @ words) + weights["bias"]
    torch.testing.assert_close(network(weights["embedding"], [ids])[0], logits, atol=1e-4, rtol=0)
    scores = LeamCoder(LABELS, VOCABULARY, as_arrays(weights)).score(encounters).scores
    np.testing.assert_allclose(scores[0], logits.sigmoid().detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        (Code("ICD9CM", "428.0"), Code("ICD9CM", "401.9"), 2),
        (Code("ICD9CM", "428.21"), Code("ICD9CM", "428.22"), 4),
        (Code("ICD9CM", "E849.7"), Code("ICD9CM", "V58.61"), 1),
        (Code("ICD9Proc", "35.21"), Code("ICD9Proc", "39.61"), 2),
        (Code("ICD9Proc", "39.61"), Code("ICD9Proc", "40.11"), 1),
        (Code("ICD10CM", "E10.9"), Code("ICD10CM", "E11.9"), 3),
        (Code("ICD10CM", "E10.9"), Code("ICD10CM", "E66.9"), 2),
        (Code("ICD10PCS", "BW40"), Code("ICD10PCS", "BW40ZZZ"), 5),
        (Code("OWN", "AB"), Code("OWN", "AC"), 1),
    ],
)
def test_how_many_levels_two_codes_share(one, other, shared):
    assert len(set(ancestors(one)) & set(ancestors(other))) == shared


SVM_LABELS = [Code("ICD9CM", code) for code in ("428.0", "428.21", "401.9", "250.00")]


def fitted_svm(folder, tree):
    """Word j + 2 means label j."""
    random = np.random.default_rng(0)
    gold = [np.flatnonzero(random.random(4) < 0.3) for _ in range(200)]
    documents = [np.concatenate([own + 2, random.integers(6, 30, 8)]) for own in gold]
    examples = list(map(Example, documents, gold))
    problem, file = Problem.of([examples[:50], examples[50:]], 30, SVM_LABELS, tree=tree), Location.of(folder) / "p"
    problem.store(file)
    svm = problem.assemble(list(fit_nodes(file, range(len(problem.nodes)), 1.0)))
    truth = np.array([np.isin(range(4), own) for own in gold])
    return problem, svm, svm.margins(tf_idf(word_counts(documents, 30), svm.idf)), documents, truth


def test_the_flat_svm_is_scikit_learns_on_its_tf_idf(tmp_path):
    _, _, margins, documents, truth = fitted_svm(tmp_path, tree=False)
    features = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(documents)
    expected = [LinearSVC().fit(features, column).decision_function(features) for column in truth.T]
    np.testing.assert_allclose(margins, np.transpose(expected), atol=0.05)


def test_a_node_of_the_tree_learns_among_its_parents_documents_and_all_must_agree(tmp_path):
    problem, svm, margins, _, truth = fitted_svm(tmp_path, tree=True)
    system, chapter, category, code = (problem.nodes[number] for number in svm.paths[0])
    assert system.among is None
    for node, labels in ((chapter, 4), (category, 3), (code, 2)):
        assert node.among.tolist() == np.flatnonzero(truth[:, :labels].any(1)).tolist()
    assigned = svm.scores(margins) > 0.5
    assert (assigned == (margins[:, svm.paths] > 0).all(2)).all()
    assert (assigned == truth).mean() > 0.97
