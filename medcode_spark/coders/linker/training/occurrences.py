"""Which terms each training case has, whether or not they were coded."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.linker.lexicon import Lexicon
from medcode_spark.coders.linker.search import WHOLE
from medcode_spark.coders.linker.terms import Terms
from medcode_spark.coders.linker.training.incidence import incidence
from medcode_spark.text.passages import Passage

_PART = 0.55


def term_occurrences(terms: Terms, lexicon: Lexicon, cases: Sequence[Sequence[Passage]]) -> dict[str, csr_array]:
    """(cases, terms) for each way to see one: `whole` or in `part` within a sentence, or `scattered` over several."""
    rows, slots = np.nonzero(terms.shares)
    shares = csr_array(
        (terms.shares[rows, slots], (terms.words[rows, slots], rows)), (len(lexicon.stems), len(terms.label))
    )
    seen: dict[str, list[np.ndarray]] = {"whole": [], "part": [], "scattered": []}
    for passages in cases:
        in_sentence, in_passage = np.zeros((2, len(terms.label)), np.float32)
        for passage in passages:
            variants = lexicon.read(passage.words, {})
            strengths = np.zeros((len(passage.sentences), len(lexicon.stems)), np.float32)
            sentence_of = np.repeat(passage.sentence_of, np.diff(variants.starts))
            np.maximum.at(strengths, (sentence_of, variants.words), variants.strengths)
            covers = csr_array(strengths) @ shares
            np.maximum.at(in_sentence, covers.indices, covers.data)
            in_passage = np.maximum(in_passage, strengths.max(0) @ shares)
        seen["whole"].append(np.flatnonzero(in_sentence >= WHOLE))
        seen["part"].append(np.flatnonzero((in_sentence >= _PART) & (in_sentence < WHOLE)))
        seen["scattered"].append(np.flatnonzero((in_passage >= WHOLE) & (in_sentence < WHOLE)))
    return {name: incidence(found, len(terms.label)) for name, found in seen.items()}
