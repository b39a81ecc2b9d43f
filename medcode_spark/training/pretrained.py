"""Loads from the Hugging Face hub or from a folder."""

import os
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
