"""Saves and rebuilds a network that has a Hugging Face encoder, with no pickle and no download."""

from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from transformers import AutoConfig, AutoModel

from medcode_spark.errors import ModelError


def saved_config(encoder: Any) -> dict[str, Any]:
    config = {key: value for key, value in encoder.config.to_dict().items() if not key.startswith("_")}
    return config | {"id2label": None, "label2id": None}


def build_encoder(config: Mapping[str, Any]) -> Any:
    """With random weights."""
    return AutoModel.from_config(AutoConfig.for_model(**config), dtype=torch.float32)


def save_weights(weights: Mapping[str, torch.Tensor], dtype: torch.dtype = torch.float32) -> bytes:
    return safetensors.torch.save({name: tensor.to("cpu", dtype).contiguous() for name, tensor in weights.items()})


def load_weights(network: torch.nn.Module, saved: bytes) -> None:
    weights = safetensors.torch.load(saved)
    network.load_state_dict(weights, strict=False)
    if any(name not in weights and "pooler" not in name for name, _ in network.named_parameters()):
        raise ModelError("This release of transformers names the encoder's weights differently. Train it again.")
