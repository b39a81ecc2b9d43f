"""A made-up clinic with a code system of its own, annotated notes, and small models fitted on them."""

import atexit
import random
import re
import shutil
import tempfile
from functools import cache

from medcode_spark.coders.families import family_of
from medcode_spark.coders.recipes import load_recipe
from medcode_spark.manifest import save_model
from medcode_spark.records import Case, Code, Encounter, Evidence, Mention, Note
from medcode_spark.storage import Location
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.protocol import RunContext

SYSTEM = "CLINIC"
NAME = "Zorblatt"
"""In one patient's note only."""
# Brackets mark a mention's fragments.
PHRASES = {
    "F1": ["[fever]", "[pyrexia]"],
    "C1": ["[cough]"],
    "R1": ["[renal failure]", "[failure] of the left and the right [kidney]"],
    "D1": ["[type 1 diabetes]"],
    "D2": ["[type 2 diabetes]"],
    "N1": ["[neumonía]"],
    "P1": ["[pain]"],
    "P2": ["[chest pain]"],
    "A1": ["[acute gastritis]"],
    "M1": ["[migraine]"],
}
TITLES = {
    "F1": "Fever, unspecified",
    "C1": "Cough",
    "R1": "Renal failure",
    "D1": "Type 1 diabetes",
    "D2": "Type 2 diabetes",
    "N1": "Pneumonia",
    "P1": "Pain",
    "P2": "Chest pain",
    "A1": "Acute gastritis",
    "M1": "Migraine",
    "U1": "Chronic oesophagitis",
    "U2": "Hereditary haemochromatosis",
}
OPENINGS = ["She has ", "The patient reports ", "", "Treated for ", "We found the "]
FILLERS = ["Seen on the ward today.", "The plan is unchanged.", "Blood was drawn and sent.", "Home with her son."]


def make_case(number):
    chance, text, mentions, name = random.Random(number), "", [], f"case{number:03}"
    codes = chance.sample(sorted(PHRASES), 5)
    for place, code in enumerate(codes):
        denied, spans = place == 2, []
        text += chance.choice(["No ", "Never any "]) if denied else chance.choice(OPENINGS)
        for index, part in enumerate(re.split(r"[\[\]]", chance.choice(PHRASES[code]))):
            if index % 2:
                spans.append((len(text), len(text) + len(part)))
            text += part
        text += chance.choice([". ", " again. ", " and the rest.\n"]) + chance.choice(FILLERS) + " "
        if not denied:
            mentions.append(Mention(Code(SYSTEM, code), Evidence(name, tuple(spans))))
    if number == 0:
        text += f"Signed for Mr {NAME}."
    return Case(Encounter(name, (Note(name, text),)), name, frozenset(one.code for one in mentions), tuple(mentions))


def make_corpus(cases=60):
    titles = {Code(SYSTEM, code): title for code, title in TITLES.items()}
    return Corpus((SYSTEM,), [make_case(number) for number in range(cases)], titles=titles)


def write_brat(folder, numbers):
    folder.mkdir(parents=True)
    for case in map(make_case, numbers):
        ((note),) = case.encounter.notes
        lines = []
        for index, (code, (_, spans)) in enumerate(case.mentions, 1):
            offsets = ";".join(f"{start} {end}" for start, end in spans)
            lines.append(f"T{index}\tFinding {offsets}\t{' '.join(note.text[start:end] for start, end in spans)}")
            lines.append(f"#{index}\tAnnotatorNotes T{index}\t{code.code.lower()}")
        (folder / f"{note.note_id}.txt").write_text(note.text)
        (folder / f"{note.note_id}.ann").write_text("\n".join(lines) + "\n")


@cache
def tiny_encoder(architecture="BertForPreTraining"):
    """A folder with random weights, and word pieces that are single letters or the clinic's common words."""
    import torch
    import transformers

    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    text = " ".join(make_case(number).encounter.notes[0].text for number in range(1, 30)).lower().replace("í", "i")
    letters = "abcdefghijklmnopqrstuvwxyz0123456789."
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    pieces += sorted(set(re.findall(r"[a-z]{2,}", text)) - {"gastritis"})
    transformers.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    kind = getattr(transformers, architecture)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    kind(kind.config_class(vocab_size=len(pieces), pad_token_id=0, **sizes)).save_pretrained(folder)
    return folder


def bert_settings(**changes):
    quick = {"learning_rate": 0.01, "lm_learning_rate": 0.01, "max_epochs": 8, "window_tokens": 32}
    return load_recipe("bert", {"encoder": tiny_encoder(), **quick, **changes})


_LINKER, _CRF = {"encoder": None, "folds": 3}, {"pos_tagger": None, "max_epochs": 30}
LINKER, CRF = load_recipe("linker", _LINKER), load_recipe("crf", _CRF)


def fit(corpus, recipe):
    run = RunContext(scratch=None, checkpoint=None, log_metrics=lambda metrics, epoch: None)
    return family_of(recipe.kind).train(corpus, recipe, run)


@cache
def fitted(kind):
    if kind == "ensemble":
        members = [{"extends": "linker", **_LINKER}, {"extends": "crf", **_CRF}]
        return fit(make_corpus(), load_recipe("ensemble", {"members": members, "folds": 3}))
    if kind == "linker-untrained":
        return fit(make_corpus(0), LINKER)
    return fit(make_corpus(), {"crf": CRF, "linker": LINKER}.get(kind) or bert_settings(lm_epochs=3))


def save_fitted(kind, folder):
    return save_model(Location.of(folder), fitted(kind).manifest, fitted(kind).files)
