"""Relates the notes' words to the terms' words by a sentence encoder, once, so that coding needs no encoder."""

from collections.abc import Mapping, Sequence

import numpy as np

from medcode_spark.coders.linker.lexicon import MIN_STRENGTH, Relations
from medcode_spark.training.pretrained import load_pretrained

_SHORTEST, _NEIGHBOURS, _NEIGHBOURHOOD, _BATCH = 3, 3, 10, 256


def relate_meanings(
    encoder: str, spellings: Mapping[str, str], term_spellings: Sequence[str], in_titles: np.ndarray
) -> Relations:
    """`spellings` has a word for each stem of the notes, and `term_spellings` one for each stem of the terms."""
    stems = sorted(word for word in spellings if len(word) >= _SHORTEST and word.isalpha())
    usable = np.array([len(word) >= _SHORTEST and word.isalpha() for word in term_spellings])
    relations: dict[str, list[tuple[int, float]]] = {}
    if min(len(stems), usable.sum()) <= _NEIGHBOURHOOD:
        return relations
    distinct = sorted({*map(spellings.__getitem__, stems), *term_spellings})
    vectors = dict(zip(distinct, embed_words(encoder, distinct), strict=True))
    ours = np.array([vectors[spellings[word]] for word in stems])
    for numbers in (np.flatnonzero(usable & in_titles), np.flatnonzero(usable & ~in_titles)):
        if len(numbers) > _NEIGHBOURHOOD:
            theirs = np.array([vectors[term_spellings[number]] for number in numbers.tolist()])
            for row, column, strength in _neighbours(ours, theirs):
                relations.setdefault(stems[row], []).append((int(numbers[column]), strength))
    return relations


def embed_words(encoder: str, words: Sequence[str]) -> np.ndarray:
    """Centred, and of unit length."""
    import torch  # takes seconds

    tokenizer = load_pretrained("AutoTokenizer", encoder)
    model = load_pretrained("AutoModel", encoder, dtype=torch.float32).eval()
    lengths = [len(ids) for ids in tokenizer(list(words))["input_ids"]]
    vectors = np.empty((len(words), model.config.hidden_size), np.float32)
    for rows in np.split(np.argsort(lengths, kind="stable"), range(_BATCH, len(words), _BATCH)):
        inputs = tokenizer(
            [words[row] for row in rows], padding=True, truncation=True, max_length=16, return_tensors="pt"
        )
        with torch.inference_mode():
            mask = inputs["attention_mask"][..., None]
            vectors[rows] = ((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)).numpy()
    vectors -= vectors.mean(0)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)


def _neighbours(ours: np.ndarray, theirs: np.ndarray) -> list[tuple[int, int, float]]:
    """An encoder puts all the words that it does not know close together, so a pair counts by how far it stands
    out from the neighbourhood of each of its words."""
    their_neighbourhoods = np.concatenate(
        [_neighbourhood(block @ ours.T) for block in np.array_split(theirs, len(theirs) // 1000 + 1)]
    )
    found = []
    for first in range(0, len(ours), 1000):
        cosines = ours[first : first + 1000] @ theirs.T
        margins = cosines - (_neighbourhood(cosines)[:, None] + their_neighbourhoods) / 2
        for row, columns in enumerate(np.argpartition(-margins, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]):
            for column in sorted(columns.tolist()):
                strength = min((cosines[row, column] - 0.5) / 0.4, 0.35 + 4 * margins[row, column], 0.9)
                if strength >= MIN_STRENGTH:
                    found.append((first + row, column, round(float(strength), 3)))
    return found


def _neighbourhood(cosines: np.ndarray) -> np.ndarray:
    return np.partition(cosines, -_NEIGHBOURHOOD, axis=1)[:, -_NEIGHBOURHOOD:].mean(1)
