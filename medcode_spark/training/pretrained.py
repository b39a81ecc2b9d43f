"""Loads from the Hugging Face hub or from a folder."""

import os
from collections.abc import Mapping
from typing import Any

from medcode_spark.errors import MedcodeError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def load_pretrained(loader: str, name: str, **options: Any) -> Any:
    """`loader` names one of transformers' Auto classes. Code that a model brings along is never run."""
    import transformers  # takes seconds

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, loader).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise MedcodeError(
            f"The encoder {name} cannot be loaded ({str(error).strip().splitlines()[0].rstrip('.')}). "
            "Check the name and the network, or give a downloaded copy with --set encoder=FOLDER."
        ) from None


def load_encoder(
    name: str, options: Mapping[str, Any], tokens: int, setting: str, loader: str = "AutoModel"
) -> tuple[Any, Any]:
    """The tokenizer and the model. `setting` is the name of the setting that asks for inputs of `tokens` tokens."""
    config = load_pretrained("AutoConfig", name)
    if unknown := [option for option in options if not hasattr(config, option)]:
        raise MedcodeError(f"encoder_options: the configuration of {name} has no {unknown[0]}.")
    tokenizer = load_pretrained("AutoTokenizer", name)
    if tokens > (longest := min(getattr(config, "max_position_embeddings", tokens), tokenizer.model_max_length)):
        raise MedcodeError(f"{name} reads at most {longest} pieces at once. Lower {setting}.")
    return tokenizer, load_pretrained(loader, name, dtype="float32", **options)
