import dataclasses
import socket
from functools import partial

import numpy as np
import pytest
import torch

from medcode_spark.coders.leam.network import Leam
from medcode_spark.coders.leam.settings import LeamSettings
from medcode_spark.coders.mvc.settings import MvcSettings
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.cluster.horovod_engine import HorovodEngine
from medcode_spark.training.cluster.torch_engine import TorchEngine
from medcode_spark.training.engine import Engine
from medcode_spark.training.loop import fit
from tests.support.models import LABELS, small_job

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def losses_of(job, engine):
    fit(job, engine)
    engine.close()
    return [epoch["loss"] for epoch in Checkpoint.read(job.checkpoint).progress.history]


@pytest.mark.parametrize("kind", ["mvc", "caml", "leam"])
def test_a_gpu_learns_as_the_cpu_does(tmp_path, kind):
    def losses_on(device):
        job = small_job(tmp_path, dropout=0, checkpoint=device)
        network = job.learner.keywords["network"]
        if kind == "caml":
            options = {"attention": "softmax", "filter_bias": True, "length_term": False, "regularised": "output"}
            settings = MvcSettings(filters=12, kernel_sizes=(3,), dropout=0, description_weight=0.01, **options)
            network = partial(network.func, settings, **network.keywords)
        if kind == "leam":
            titles, prior = (
                torch.tensor(job.learner.keywords["vectors"][2 : 2 + len(LABELS)]),
                network.keywords["prior"],
            )
            network = partial(Leam, LeamSettings(dropout=0), prior=prior, titles=titles)
        job = dataclasses.replace(job, learner=partial(job.learner, network=network))
        return losses_of(job, Engine(torch.device(device)))

    np.testing.assert_allclose(losses_on("cuda"), losses_on("cpu"), rtol=0.03)


def test_a_checkpoint_moves_between_a_gpu_and_the_cpu(tmp_path):
    unbroken = losses_of(small_job(tmp_path, dropout=0, checkpoint="unbroken"), Engine(torch.device("cpu")))
    for epochs, device in enumerate(["cuda", "cpu", "cuda"], 1):
        moved = losses_of(small_job(tmp_path, dropout=0, max_epochs=epochs), Engine(torch.device(device)))
    np.testing.assert_allclose(moved, unbroken, rtol=0.03)


def test_one_nccl_rank_learns_as_a_plain_process_does(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free.getsockname()[1], "RANK": 0, "WORLD_SIZE": 1}
    for name, value in (group | {"NCCL_SOCKET_IFNAME": "lo"}).items():
        monkeypatch.setenv(name, str(value))
    plain = losses_of(small_job(tmp_path, checkpoint="plain"), Engine())
    np.testing.assert_allclose(losses_of(small_job(tmp_path), TorchEngine(torch.device("cuda", 0))), plain, rtol=0.01)


def test_one_horovod_rank_steps_as_a_plain_process_does(tmp_path):
    if not pytest.importorskip("horovod.torch").nccl_built():
        pytest.skip("needs `medcode build-horovod --cuda`")
    job, losses = small_job(tmp_path), []
    for engine in (Engine(), HorovodEngine(torch.device("cuda", 0))):
        learner, batches = job.learner(engine), Engine().read(job.train[0].files, None)
        losses.append([learner.step(batch, number) for number, batch in enumerate(batches)])
        engine.close()
    np.testing.assert_allclose(*losses, rtol=0.01)
