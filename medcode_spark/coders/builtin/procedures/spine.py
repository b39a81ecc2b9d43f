"""Operations on the spine, whose codes depend on the levels."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from medcode_spark.coders.builtin.procedures.building import Builder, Built
from medcode_spark.coders.builtin.procedures.context import Context
from medcode_spark.coders.builtin.procedures.patterns import words

_VERTEBRAE = [
    f"{region}{number}" for region, count in (("C", 7), ("T", 12), ("L", 5), ("S", 1)) for number in range(1, count + 1)
]
_LEVELS = re.compile(r"\b([CTL])-?(\d\d?)(?:(?:\s*[-/\u2013]\s*|\s+(?:to|through)\s+)([CTLS])?-?(\d\d?))?\b")
# A joint's region is named by the vertebrae above and below it. Each has a disc, and a value for one joint or several.
_DISCS = {"CC": "R3", "CT": "R5", "TT": "R9", "TL": "RB", "LL": "S2", "LS": "S4"}
_JOINTS = {"CC": "R12", "CT": "R44", "TT": "R67", "TL": "RAA", "LL": "S01", "LS": "S33"}
_NERVES = {"C": "1", "T": "8", "L": "B"}
_CORD = {"C": "W", "T": "X", "L": "Y"}
_INTERBODY = r"[APTX]LIF|interbody"


def spinal_fusion(builder: Builder, context: Context) -> Iterator[Built]:
    """A code for each region and column. A cage outranks a graft, and the patient's own bone a donor's (B3.10)."""
    graft = (
        "K" if context.meets(r"@allograft|cadaver\w* & !@auto(?:graft|logous|genous)|local bone|iliac crest") else "7"
    )
    device = (
        "A"
        if context.meets(r"@cages?|PEEK|spacers?|[APTX]LIF|inter(?:body|vertebral) (?:fusion )?(?:device|implant)")
        else graft
    )
    if context.meets("^anterior|ACDF|[AX]LIF & !^[PT]LIF|transforaminal & !posterior (?:\\w+ ){0,2}fusion"):
        endings = [f"{device}0"]
    elif context.meets(f"^{_INTERBODY}"):
        endings = [f"{device}J", *([f"{graft}1"] if context.meets("^posterolateral|intertransverse") else [])]
    else:
        endings = [f"{graft}1"]
    # A list of procedures may give each level a line of its own.
    lines = [line for line in context.note.listed.split(". ") if words("fusions?|arthrodesis").search(line)]
    for region, count in _joints(replace(context, clause=" ".join(lines)) if len(lines) > 1 else context).items():
        system, one, several = tuple(_JOINTS[region])
        joints = one if count == 1 else several if count < 8 else "8"  # only the thoracic spine has so many
        yield from (Built(f"0{system}G{joints}0{ending}") for ending in endings)
    if context.name.upper() == "ACDF":
        yield from discectomy(builder, context)


def discectomy(builder: Builder, context: Context) -> Iterator[Built]:
    operation = "T" if context.meets("complete|total|radical") else "B"
    for region in _joints(context):
        system, disc = tuple(_DISCS[region])
        yield Built(f"0{system}{operation}{disc}{'4' if context.meets('endoscopic') else '0'}ZZ")


def spinal_decompression(builder: Builder, context: Context) -> Iterator[Built]:
    """It releases the nerves or the cord (B3.13). Bone that is removed only to reach a disc is not coded (B3.1b)."""
    if context.meets(r"^(?:micro)?dis[ck]ectomy|tumou?r & !^decompress\w+|stenosis|foraminotomy"):
        return
    for region in dict.fromkeys(region[0] for region in _joints(context)):
        if context.meets("^myelopathy|cord"):
            yield Built(f"00N{_CORD[region]}0ZZ")
        else:
            yield Built(f"01N{_NERVES[region]}0ZZ")


def _joints(context: Context) -> Counter[str]:
    """How many joints of each region the nearest text that has any names."""
    texts = (context.clause, context.statement, context.note.listed, context.note.diagnoses)
    for text in texts:
        if joints := {joint for levels in _LEVELS.finditer(text) for joint in _between(levels)}:
            return Counter(_VERTEBRAE[joint][0] + _VERTEBRAE[joint + 1][0] for joint in sorted(joints))
    regions = {
        "cervical|ACDF|C[1-7]": "CC",
        r"thoracic|T\d\d?": "TT",
        "lumbosacral": "LS",
        "lumbar|[APTX]LIF|L[1-5]": "LL",
    }
    named = (region for text in texts for name, region in regions.items() if words(name).search(text))
    return Counter(list(named)[:1])


def _between(levels: re.Match[str]) -> range:
    """Each joint is numbered as the vertebra above it."""
    top, bottom = levels[1] + levels[2], (levels[3] or levels[1]) + (levels[4] or levels[2])
    if top in _VERTEBRAE and bottom in _VERTEBRAE:
        return range(_VERTEBRAE.index(top), _VERTEBRAE.index(bottom))
    return range(0)
