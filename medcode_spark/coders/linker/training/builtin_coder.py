"""Takes `builtin:icd10` as the starting point of a linker, where it can read the notes."""

from medcode_spark.coders.builtin.build import builtin_model
from medcode_spark.codes.catalogue import listed_titles
from medcode_spark.codes.systems import DEFAULT_SYSTEMS
from medcode_spark.manifest import read_files, read_manifest
from medcode_spark.text.out_of_vocabulary import OutOfVocabularyRate, profile_of_titles
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.protocol import Trained

# ICD's English titles have about two thirds of the words of an English note, and under a fifth of a Spanish one's.
_LEAST_ENGLISH_SHARE = 0.3


def builtin_for(corpus: Corpus) -> Trained | None:
    """The built-in coder for the corpus's ICD-10 systems. None if it has no such system, or is not in English."""
    systems = tuple(system for system in corpus.systems if system in DEFAULT_SYSTEMS)
    if not (systems and _is_english(corpus)):
        return None
    folder = builtin_model()
    manifest = read_manifest(folder)
    titles = dict(zip(manifest.labels, manifest.descriptions, strict=True))
    labels = tuple(sorted(code for code in titles if code.system in systems))
    changes = {"systems": systems, "labels": labels, "descriptions": tuple(map(titles.__getitem__, labels))}
    return Trained(manifest.model_copy(update=changes), read_files(folder, manifest))


def _is_english(corpus: Corpus) -> bool:
    """With no notes to go by, a site that loaded titles in another language is taken to write in it."""
    notes = [note.text for case in corpus.cases for note in case.encounter.notes]
    english = OutOfVocabularyRate(profile_of_titles(listed_titles("ICD10CM").values()))
    words, unknown = english.count(notes or list(corpus.titles.values()))
    return words - unknown >= _LEAST_ENGLISH_SHARE * words
