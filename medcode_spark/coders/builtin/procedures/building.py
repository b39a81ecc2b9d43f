"""Completes the template of a code with its body part, side, approach, device and qualifier."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from medcode_spark.coders.builtin.procedures.anatomy import Anatomy
from medcode_spark.coders.builtin.procedures.context import Context
from medcode_spark.coders.builtin.procedures.patterns import details, words
from medcode_spark.coders.builtin.procedures.tables import Tables

_AXIS = re.compile(r"\[[\w-]+\]|.")
_BONES = "NPQ"
_KEYHOLE = r"laparoscop\w+|lap|arthroscop\w+|thoracoscop\w+|VATS|video assisted|robot\w*|da ?Vinci|endoscopic"
_OPEN = r"(?:mini )?open(?! (?:\w+ )?(?:fracture|wound))|laparotomy|thoracotomy|arthrotomy|abdominal hysterectomy|TAH"
_TO_OPEN = r"(?:\w+ ){0,3}to (?:an? )?(?:\w+ )?(?:open|laparotomy|thoracotomy)"
_INSPECTIONS = {"0F[BT]4": "0FJ44ZZ", "0D[BT][8-P]": "0DJD4ZZ", "0U[BT]9": "0UJD4ZZ", "0T[BT]0": "0TJ54ZZ"}
# The codes that each kind of scope can reach, and the words that show it was used.
_SCOPES = {
    r"0[DFTUV]|07.[BCDP]|0G.[234]|0[WY].[F-J5-7]|0B.T|1": r"laparoscop\w+|lap (?:chole|appy)|pneumoperitoneum|robot\w*",
    r"0[RS]|0[LM].[12N]|0P.9": r"arthroscop\w+",
    r"0B|0W.9|07.7": r"thoracoscop\w+|VATS",
}


class Built(NamedTuple):
    code: str
    is_certain: bool = True
    """False where the note leaves out something that the code must say, such as the side."""


class Builder:
    def __init__(self, tables: Tables, anatomy: Anatomy) -> None:
        self.tables, self.anatomy = tables, anatomy

    def build(self, templates: str, context: Context) -> Iterator[Built]:
        """There is a template for each code. One that follows a `/` serves where no body part is named."""
        for alternatives in templates.split():
            for code in next(filter(None, (self._with_part(one, context) for one in alternatives.split("/"))), ()):
                yield from self.sided(self._with_details(code, context), context.side)
                # A keyhole operation that is converted is an inspection as well (B3.2d).
                for codes, inspection in _INSPECTIONS.items():
                    if re.match(codes, code) and _was_converted(context):
                        yield Built(inspection)

    def sided(self, code: str, side: str | None) -> Iterator[Built]:
        if not (valid := self.tables.nearest(code)):
            return
        if not self.tables.is_paired(valid):
            yield Built(valid)
        elif side:
            yield from (Built(one) for one in self.tables.on_side(valid, side) if one in self.tables)
        else:
            both = (one for side in ("Right", "Left") for one in self.tables.on_side(valid, side))
            yield from (Built(one, is_certain=False) for one in both if one in self.tables)

    def _with_part(self, template: str, context: Context) -> list[str]:
        section, systems, operation, parts, *rest = _AXIS.findall(template)
        if len(template) == len(rest) + 4 and "*" not in template:
            return [template]

        def code(part: str) -> str:
            return "".join((section, part[0], operation, part[1], *rest))

        def fits(part: str) -> bool:
            return bool(re.fullmatch((systems + parts).replace("*", "."), part) and self.tables.nearest(code(part)))

        if part := self.anatomy.part_in_word(context.name, fits):
            return [code(part)]
        _, _, whose = context.clause.partition(f"{context.name} of ")
        own = self.anatomy.sites(whose, fits) or self.anatomy.sites(context.clause, fits)
        # `ORIF of the wrist` is of the bone that the diagnosis names.
        if not own or (own[0].is_region and own[0].part[0] in _BONES):
            others = [sites[0] for text in _wider(context, systems) if (sites := self.anatomy.sites(text, fits))]
            own = sorted([*own[:1], *others], key=lambda site: site.is_region)[:1]
        # Each of `tibia and fibula` is coded (B3.2a).
        bones = [site for site in own if site.part[0] in _BONES and not site.is_region]
        return [code(site.part) for site in (bones if own[:1] == bones[:1] and context.meets("and") else own[:1])]

    def _with_details(self, code: str, context: Context) -> str:
        if code[0] in "01" and code[4] == "0" and self._is_keyhole(code, context):
            code = keyhole if (keyhole := f"{code[:4]}4{code[5:]}") in self.tables else code
        for detail in details():
            if re.fullmatch(detail.codes, code) and context.meets(detail.condition):
                changed = "".join(old if new == "." else new for old, new in zip(code, detail.change, strict=True))
                code = changed if changed in self.tables else code
        return code

    @staticmethod
    def _is_keyhole(code: str, context: Context) -> bool:
        if _was_converted(context) or context.meets(_OPEN):
            return False
        if context.meets(_KEYHOLE):
            return True
        scope = next((cue for codes, cue in _SCOPES.items() if re.match(codes, code)), None)
        if scope and words(scope).search(context.statement) and not words(_OPEN).search(context.statement):
            return True
        return bool(scope) and context.meets(f"@{scope} & !^{_OPEN}|ca?esarean|C section")


def _was_converted(context: Context) -> bool:
    """In the account, a bare `conversion to open` is nearly always one of the risks that the patient was told of."""
    told = rf"@(?:converted|(?:decided|elected|made) to convert) {_TO_OPEN}"
    listed = f"conver(?:ted|sion) {_TO_OPEN}"
    return context.meets(told) or context.meets(f"^{listed} & @{listed}")


def _wider(context: Context, systems: str) -> tuple[str, ...]:
    """Other text may be about another organ. A name that fits any organ may use it only as the sole procedure."""
    if systems != "*":
        return context.statement, context.note.diagnoses
    return (context.note.diagnoses,) if ". " not in context.note.listed else ()
