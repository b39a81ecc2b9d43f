"""Heart procedures whose codes count arteries, grafts, stents or leads."""

from collections.abc import Iterator

from medcode_spark.coders.builtin.procedures.building import Builder, Built
from medcode_spark.coders.builtin.procedures.context import NUMBER, Context, number_in
from medcode_spark.coders.builtin.procedures.patterns import words

_ARTERIES = (
    r"LAD|left anterior descending",
    r"RCA|right coronary",
    r"LCx|circumflex|circ",
    r"left main",
    r"diagonal|D[12]",
    r"marginal|(?-i:OM)\d?",
    r"ramus",
    r"PDA|posterior descending",
    r"posterolateral|PLV",
)
_MAMMARY = r"internal (?:mammary|thoracic)"
_DRUG_ELUTING = r"drug (?:eluting|coated)|(?-i:DES)|\w+limus|Xience|Cypher|Taxus|Promus|Resolute|Synergy|Endeavor"
_MOST_COUNTED = 4


def coronary_bypass(builder: Builder, context: Context) -> Iterator[Built]:
    """One code for each kind of graft, which counts the arteries that it feeds (B3.6b, B3.6c)."""
    note = context.note
    total = number_in(context.summary, rf"(?:CABG|bypass|graft\w*|surgery)\W*(?:x|times) ?{NUMBER}") or number_in(
        f"{context.statement} {note.listed}", rf"{NUMBER} (?:vessel )?(?:CABG|coronary|bypass)"
    )
    has_right = note.says(rf"RI[MT]A|(?:right|bilateral) {_MAMMARY}")
    has_left = note.says(rf"LI[MT]A|(?<!right\s){_MAMMARY}")
    has_radial = note.says("radial (?:artery )?(?:graft|to|conduit|harvest\\w*)")
    arterial = [code for code, used in (("02100Z9", has_left), ("02100Z8", has_right), ("02100AW", has_radial)) if used]
    yield from map(Built, arterial)
    has_vein = note.says(r"saphenous|r?SVGs?|vein grafts?")
    targets = (
        total or _arteries(f"{context.statement} {note.listed}") or _arteries(_sentences(context, r"anastomos\w+"))
    )
    if has_vein or targets > len(arterial) or not arterial:
        count = min(max(targets - len(arterial), 1), _MOST_COUNTED)
        yield Built(f"021{count - 1}09W", is_certain=has_vein or bool(arterial))


def coronary_dilation(builder: Builder, context: Context) -> Iterator[Built]:
    """The body part counts the arteries, and the device counts the stents (B4.4)."""
    done = r"stent\w*|PCI|PTCA|angioplasty|intervention|(?-i:DES)"
    listed = " ".join(text for text in context.note.listed.split(". ") if words(done).search(text))
    named = _arteries(listed) or _arteries(context.statement[context.statement.find(context.name) :])
    arteries = min(named or 1, _MOST_COUNTED)
    device = "Z"
    if context.note.says(r"stent\w*|(?-i:DES|BMS)"):
        counts = (
            rf"{NUMBER}(?![.\d]| ?(?:mm|x|vessel)) (?:[a-z]+ ){{0,5}}(?:stents|DES)",
            rf"(?:stents?|DES) x ?{NUMBER}",
        )
        stents = min(
            max(number_in(f"{context.summary} {_sentences(context, done)}", *counts) or 1, arteries), _MOST_COUNTED
        )
        if stents == 1 and context.meets("stents & overlapping"):
            stents = 2
        device = ("4567" if context.note.says(_DRUG_ELUTING) else "DEFG")[stents - 1]
    yield Built(f"027{arteries - 1}3{device}Z")


def pacemaker(builder: Builder, context: Context) -> Iterator[Built]:
    """The generator, and each lead."""
    shocks = context.meets(r"^defibrillator|A?ICD(?! ?(?:9|10))|CRT D")
    resynchronises = context.meets(r"^bi ?ventricular|BiV|CRT|resynchroni[sz]ation")
    has_atrial_lead = context.meets(r"@dual chamber|DDDR?|atrial (?:\w+ )?lead") or not (
        shocks or context.meets("@single (?:chamber|lead)|VVIR?")
    )
    if shocks:
        generator = "9" if resynchronises else "8"
    elif resynchronises:
        generator = "7"
    else:
        generator = "6" if has_atrial_lead else "4"
    yield Built(f"0JH60{generator}Z")
    for chamber, has_lead in (("6", has_atrial_lead), ("K", True), ("4", resynchronises)):
        if has_lead:
            yield Built(f"02H{chamber}3{'K' if shocks else 'J'}Z")


def _arteries(text: str) -> int:
    text = words(r"branch of (?:the )?(?:left )?\w+(?: anterior)?").sub("", text)
    return sum(bool(words(artery).search(text)) for artery in _ARTERIES)


def _sentences(context: Context, pattern: str) -> str:
    return " ".join(map(context.note.text, context.note.affirming(pattern)))
