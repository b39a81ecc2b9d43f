import numpy as np
import pytest
import torch

import medcode_spark as medcode
from medcode_spark.coders.model import Model
from medcode_spark.errors import MedcodeError
from medcode_spark.records import Encounter, Note
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.engine import Engine
from medcode_spark.training.loop import fit
from tests.support.clinic import tiny_encoder
from tests.support.cluster import on_cluster, on_one_process
from tests.support.plm_icd import NO_DROPOUT, plm_icd_job, save_random_plm_icd, start


def result_of(job):
    fit(job, Engine())
    return Checkpoint.read(job.checkpoint)


@pytest.mark.parametrize("architecture", ["BertForPreTraining", "RobertaForMaskedLM"])
@pytest.mark.parametrize("repeats", [1, 5, 200], ids=["one chunk", "two chunks", "several blocks"])
@torch.no_grad()
def test_scores_and_evidence_follow_the_papers_equations(tmp_path, architecture, repeats):
    coder = Model.load(save_random_plm_icd(tmp_path, architecture=architecture)).coder
    words = np.random.default_rng(0).choice(["fever", "cough", "pain", "renal", "failure"], 3 * repeats).tolist()
    network, ids = coder.network, coder.subwords.token_ids([" ".join(words)]).tolist()
    chunks = (torch.tensor([[2, *ids[at : at + 14], 3]]) for at in range(0, len(ids), 14))
    states = torch.cat([network.encoder(input_ids=chunk).last_hidden_state[0, 1:-1] for chunk in chunks])
    attention = network.attention(network.keys(states).tanh()).softmax(0)
    logits = ((attention.T @ states) * network.output.weight).sum(1) + network.output.bias

    scored = coder.score([Encounter("e", (Note("n", " ".join(words)),))])
    np.testing.assert_allclose(scored.scores[0], logits.sigmoid(), atol=1e-5)
    torch.testing.assert_close(network([torch.tensor(ids)])[0], logits, atol=1e-5, rtol=0)
    shares = attention * (states @ network.output.weight.T)
    np.testing.assert_allclose(scored.peaks(0, np.arange(len(logits)))[0][:, 0], shares.amax(0).clamp(min=0), atol=1e-5)


def test_a_text_with_no_words_is_scored_without_evidence(tmp_path):
    (found,) = Model.load(save_random_plm_icd(tmp_path)).suggest([Encounter("e", (Note("n", "123456"),))], min_score=0)
    assert [one.evidence for one in found] == [()] * 7


def test_it_learns(tmp_path):
    assert result_of(plm_icd_job(tmp_path, (200,), max_epochs=6)).progress.best["dev_micro_f1"] > 0.9


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    unbroken = result_of(plm_icd_job(tmp_path, checkpoint="unbroken", checkpoint_steps=4))

    def kill(progress):
        if progress.step == 17:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(plm_icd_job(tmp_path, checkpoint_steps=4), Engine(), kill)
    resumed = result_of(plm_icd_job(tmp_path, checkpoint_steps=4))
    torch.testing.assert_close(resumed.groups, unbroken.groups, rtol=0, atol=0)


def test_chunks_longer_than_the_encoder_reads_are_refused(tmp_path):
    with pytest.raises(MedcodeError, match="Lower chunk_tokens"):
        start(tmp_path, chunk_tokens=600)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["horovod", "torch"])
def test_two_uneven_ranks_match_one_process(spark, tmp_path, engine):
    job = plm_icd_job(tmp_path, (30, 5), 2, max_epochs=1, scale_learning_rate=False, encoder_options=NO_DROPOUT)
    result = on_cluster(spark, job, engine, tmp_path / "heartbeats")
    learner, loss = on_one_process(job, engine)
    assert result.progress.best["loss"] == pytest.approx(loss, rel=1e-4)
    # A softmax ignores the bias of its keys, so that gradient is rounding error, which Adam magnifies.
    weights = {name: tensor for name, tensor in learner.weights().items() if not name.endswith("key.bias")}
    torch.testing.assert_close({name: result.groups["weights"][name] for name in weights}, weights, atol=2e-4, rtol=0)


@pytest.mark.slow
def test_the_recipe_trains_registers_and_scores_as_it_did_in_training(spark, lakehouse):
    settings = {"encoder": tiny_encoder(), "max_steps": 5}
    summary = medcode.train(spark, lakehouse, "plm-icd", name="plm", settings=settings)
    assert (summary.kind, summary.steps) == ("plm-icd", 5)
    evaluation = medcode.evaluate(spark, lakehouse, "plm")
    assert evaluation.metrics["map"] == pytest.approx(summary.metrics["dev_map"], abs=0.005)
