"""An endoscopy is coded as whatever was done through the scope, at each site, or else as an inspection (B3.11a)."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from medcode_spark.coders.builtin.procedures.building import Builder, Built
from medcode_spark.coders.builtin.procedures.context import Context, sides
from medcode_spark.coders.builtin.procedures.patterns import cue, words
from medcode_spark.text.sections import Section


class _Action(NamedTuple):
    pattern: str
    code: str
    """With the body part that serves where none is named."""
    has_site: bool = True


class _Scope(NamedTuple):
    name: str
    inspection: str
    parts: str
    actions: tuple[_Action, ...]


_BIOPSY, _POLYPECTOMY, _DILATION, _FOREIGN_BODY, _HEMOSTASIS, _STONE_REMOVAL = map(
    cue, ("BIOPSY", "POLYPECTOMY", "DILATION", "FOREIGN_BODY", "HEMOSTASIS", "STONE_REMOVAL")
)
_CONTROL = _Action(_HEMOSTASIS, "0W3P8ZZ", has_site=False)
_SCOPES = (
    _Scope(
        r"ERCP|endoscopic retrograde.*",
        "0FJB8ZZ",
        "",
        (
            _Action(_STONE_REMOVAL, "0FC98ZZ"),
            _Action(r"stent(?:ing|ed)?", "0F798DZ"),
            _Action(_BIOPSY, "0FB98ZX"),
            _Action(r"brush\w*", "0FD98ZX"),
        ),
    ),
    _Scope(
        r"bronchoscop\w+",
        "0BJ08ZZ",
        "13456CDFHK",
        (
            _Action(_BIOPSY, "0BBK8ZX"),
            _Action(r"(?:bronch\w+|with) (?:alveolar )?lavage|BAL", "0B9K8ZX"),
            _Action(r"brush(?:ings?|ed)", "0BDK8ZX"),
            _Action(_FOREIGN_BODY, "0BC38ZZ"),
        ),
    ),
    _Scope(
        r"\w*(?:colono|sigmoido)scop\w+",
        "0DJD8ZZ",
        "BCHKLMNP",
        (_Action(_POLYPECTOMY, "0DBE8ZZ"), _Action(_BIOPSY, "0DBE8ZX"), _CONTROL),
    ),
    _Scope(
        r".+",
        "0DJ08ZZ",
        "12345679A",
        (
            _Action(_POLYPECTOMY, "0DB68ZZ"),
            _Action(_BIOPSY, "0DB68ZX"),
            _Action(_DILATION, "0D758ZZ"),
            _Action(_FOREIGN_BODY, "0DC58ZZ"),
            _Action(r"band(?:ing|ed|s)|band ligation", "06L38CZ", has_site=False),
            _CONTROL,
        ),
    ),
)
_WHOLE_LUNGS = ("BK", "BL", "BM")
_SENTENCES_BACK = 2


def endoscopy(builder: Builder, context: Context) -> Iterator[Built]:
    scope = next(scope for scope in _SCOPES if words(scope.name).fullmatch(" ".join(context.name.split())))
    found: list[Built] = []
    # A title that says what was done is taken at its word, though it often leaves out a biopsy.
    titled = [action for action in scope.actions if words(action.pattern).search(context.note.listed)]
    for action in (one for one in scope.actions if not titled or one in titled or one.pattern == _BIOPSY):
        codes = list(_at_sites(builder, context, scope, action))
        if not codes and context.meets(f"{action.pattern} & !(?:without|no) biopsy"):
            codes = list(builder.sided(action.code, context.side or "Bilateral"))
        codes = [one for one in codes if one.code[1] + one.code[3] not in _WHOLE_LUNGS] or codes
        # A polyp that is taken with biopsy forceps is one excision, and not two.
        found += [one for one in codes if one.code[:6] not in {earlier.code[:6] for earlier in found}]
    yield from found or [Built(scope.inspection)]


def _at_sites(builder: Builder, context: Context, scope: _Scope, action: _Action) -> Iterator[Built]:
    """The site is in the sentence that tells of the action, or shortly before it."""
    note, sentences = context.note, context.note.document.sentences
    for sentence in note.affirming(action.pattern):
        at, is_account = (
            bisect_left(sentences, sentence),
            sentence.section in (Section.OPERATIVE_DETAIL, Section.FINDINGS),
        )
        if not (is_account or 0 <= at - bisect_left(sentences, context.sentence) <= _SENTENCES_BACK):
            continue
        if not (action.has_site and scope.parts):
            yield Built(action.code)
            continue
        for back in range(min(at, _SENTENCES_BACK if is_account else 0) + 1):
            text = note.text(sentences[at - back])
            sites = builder.anatomy.sites(text, lambda part: part[0] == action.code[1] and part[1] in scope.parts)
            for site in sites if back == 0 else sites[-1:]:
                code = action.code[:3] + site.part[1] + action.code[4:]
                yield from builder.sided(code, next(reversed(sides(text)), context.side))
            if sites:
                break
