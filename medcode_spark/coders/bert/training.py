"""Fine-tunes an encoder to give each word piece its code, once for each code system."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import get_cosine_with_hard_restarts_schedule_with_warmup

from medcode_spark.coders.bert.coder import pack
from medcode_spark.coders.bert.epochs import Plan, run_epochs
from medcode_spark.coders.bert.language_model import LanguageTask, language_model_loader, tokenizer_of_pieces
from medcode_spark.coders.bert.network import IGNORED, TokenClassifier, padded
from medcode_spark.coders.bert.pieces import NO_WORD, Packer, Window
from medcode_spark.coders.bert.settings import BertRecipe
from medcode_spark.manifest import Manifest
from medcode_spark.progress import log
from medcode_spark.records import Case, Code
from medcode_spark.text.passages import Passage, passages_of
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.pretrained import load_encoder
from medcode_spark.training.protocol import RunContext, Trained

_HOLDOUT_ONE_IN = 10


def train(corpus: Corpus, recipe: BertRecipe, run: RunContext) -> Trained:
    corpus, random = corpus.annotated(), np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    loader = language_model_loader(recipe.encoder) if recipe.lm_epochs else "AutoModel"
    tokenizer, model = load_encoder(
        recipe.encoder, recipe.encoder_options, recipe.window_tokens, "window_tokens", loader
    )
    packer, labels = Packer(tokenizer.backend_tokenizer, recipe.window_tokens), corpus.mentioned_codes()
    sources = [
        (number, passage, window)
        for number, case in enumerate(corpus.cases)
        for passage in passages_of(case.encounter)
        for window in packer.windows(passage)
    ]
    # The padding id must keep its number, because some encoders count positions from it.
    kept = [np.arange((model.config.pad_token_id or 0) + 1), tokenizer.all_special_ids]
    used = np.unique(np.concatenate([*kept, *(window.ids for _, _, window in sources)]))
    windows = [window._replace(ids=used.searchsorted(window.ids)) for _, _, window in sources]
    pretrained_pieces = _keep_pieces(model, used)
    model.to("cuda" if torch.cuda.is_available() else "cpu")

    curves: dict[str, list[float]] = {}
    if recipe.lm_epochs:
        folds = corpus.folds(_HOLDOUT_ONE_IN, recipe.seed)[[number for number, _, _ in sources]]
        tuned_on, held_out = ([windows[at] for at in np.flatnonzero(chosen)] for chosen in (folds > 0, folds == 0))
        task = LanguageTask(model, tokenizer_of_pieces(tokenizer, used))
        log.info("Tuning the language model %s next sentences", "with" if task.predicts_next_sentence else "without")
        curves = task.tune(tuned_on or held_out, held_out, recipe, random)
    networks = []
    for system in corpus.systems:
        classes = {code: number for number, code in enumerate((code for code in labels if code.system == system), 1)}
        targets = [_targets(corpus.cases[number], passage, window, classes) for number, passage, window in sources]
        network = TokenClassifier(copy.deepcopy(model.base_model), len(classes)).to(model.device)
        log.info("Training on %s windows for %s codes of %s", f"{len(windows):,}", f"{len(classes):,}", system)
        curves[f"loss_{system}"] = _train(network, windows, targets, recipe, random)
        _restore_pieces(network.cpu().encoder, pretrained_pieces, used)
        networks.append(network)

    settings, files = pack(packer, recipe.window_tokens, networks)
    manifest = Manifest(
        kind=recipe.kind,
        systems=corpus.systems,
        threshold=recipe.threshold,
        settings=settings,
        requirements=("torch", "transformers"),
        labels=tuple(labels),
        descriptions=tuple(map(corpus.title, labels)),
    )
    for name, curve in curves.items():
        for epoch, value in enumerate(curve, 0 if name == "perplexity" else 1):
            run.log_metrics({name: value}, epoch)
    return Trained(manifest, files, curves=curves)


@torch.no_grad()
def _keep_pieces(model: Any, used: np.ndarray) -> torch.Tensor:
    """Shrinks the vocabulary to the pieces that the notes have, and returns the whole embedding.

    A multilingual encoder has twenty times as many, and updating them all would be most of each step.
    """
    whole = model.get_input_embeddings().weight.clone()
    output = model.get_output_embeddings()
    for parameter in {model.get_input_embeddings().weight, *(output.parameters() if output else ())}:
        parameter[: len(used)] = parameter[used]
    model.resize_token_embeddings(len(used))
    return whole


@torch.no_grad()
def _restore_pieces(encoder: Any, whole: torch.Tensor, used: np.ndarray) -> None:
    weights = whole.index_copy(0, torch.from_numpy(used), encoder.get_input_embeddings().weight)
    encoder.set_input_embeddings(torch.nn.Embedding.from_pretrained(weights))
    encoder.config.vocab_size = len(whole)


def _targets(case: Case, passage: Passage, window: Window, classes: Mapping[Code, int]) -> np.ndarray:
    """A word has one class. Where mentions overlap the shortest wins, so that each keeps a word of its own."""
    by_word = np.zeros(len(passage), int)
    for mention, positions in sorted(passage.locate(case.mentions), key=lambda found: -len(found[1])):
        if mention.code in classes:
            by_word[positions] = classes[mention.code]
    return np.where(window.words == NO_WORD, IGNORED, by_word[window.words])


def _train(
    network: TokenClassifier,
    windows: Sequence[Window],
    targets: Sequence[np.ndarray],
    recipe: BertRecipe,
    random: np.random.Generator,
) -> list[float]:
    everything = np.concatenate(targets)
    counts = np.bincount(everything[everything != IGNORED], minlength=network.head.out_features) + 1
    network.head.bias.data.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    plan = Plan(
        examples=len(windows), batch_size=recipe.batch_size, epochs=recipe.max_epochs, max_steps=recipe.max_steps
    )
    groups = [
        {"params": network.encoder.parameters(), "lr": recipe.learning_rate},
        {"params": network.head.parameters(), "lr": recipe.head_learning_rate or recipe.learning_rate},
    ]
    schedule = get_cosine_with_hard_restarts_schedule_with_warmup(
        torch.optim.AdamW(groups, fused=True), int(recipe.warmup_share * plan.steps), plan.steps, recipe.cycles
    )

    def loss_of(batch: np.ndarray) -> torch.Tensor:
        logits = network([windows[number].ids for number in batch])
        wanted = padded([targets[number] for number in batch], IGNORED).to(logits.device).flatten()
        total = cross_entropy(logits.flatten(0, 1), wanted, ignore_index=IGNORED, reduction="sum")
        return total / (wanted != IGNORED).sum().clamp(min=1)

    losses = []
    for epoch, loss in enumerate(run_epochs(network, loss_of, schedule, plan, random), 1):
        log.info("Epoch %d: loss %.3f", epoch, loss)
        losses.append(loss)
    return losses
