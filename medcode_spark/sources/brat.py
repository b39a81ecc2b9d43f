"""BRAT standoff annotations. Each text is one note, one encounter and one patient."""

import re
import unicodedata
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product

from medcode_spark.codes.systems import parse_code, system_named
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.formats.cells import BadCell, Cells
from medcode_spark.sources.formats.tables import read_headless_list
from medcode_spark.sources.formats.text_files import read_lines, read_text, suffix_of
from medcode_spark.sources.labels import is_code, label_in
from medcode_spark.sources.rows import (
    Source,
    SourceFile,
    StagedRow,
    code_columns,
    exact_text,
    public_titles,
    staged_rows,
)
from medcode_spark.storage import Location, PathLike

_SPLITS = ("train", "dev", "test", "background")
_LINES = {
    "T": re.compile(r"(T\w+)\s+(\S+) +(\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)\s+(.*)"),
    "N": re.compile(r"N\w+\s+\S+ +(\w+) +[^\s:]+:(\S+)(?:\s.*)?"),
    "#": re.compile(r"#\w*\s+\S+ +(\w+)(?:\s+(.*))?"),
}
_OTHER_LINE = re.compile(r"(?:[REAM]\d\w*|\*)\s.*|")
_CODE = re.compile(r"\w[\w./:-]{0,39}", re.ASCII)
_TITLE_HEADERS = {("code", "title"), ("code", "description")}
_NO_CODE = {"NO_CODE", "NOCODE", "NOMAP", "NIL", "CUI-LESS", "NONE", "NULL", "N/A", "NAN"}


def brat_source(path: PathLike, system: str, types: Collection[str] = (), titles: PathLike | None = None) -> Source:
    folder, system = Location.of(path), system_named(system)
    parts: dict[str | None, Location] = {
        child.name.lower(): child for child in folder.children() if child.name.lower() in _SPLITS and child.is_folder()
    }
    parts = parts or {None: folder}
    _refuse_unread_annotations(folder, list(parts.values()))
    files, taken = [], dict[str, Location]()
    for split, place in parts.items():
        texts, annotations = _files(place, ".txt"), _files(place, ".ann")
        if not texts:
            raise InputError(f"{place} is missing or has no .txt files. Give the folder of the .txt and .ann files.")
        if orphans := annotations.keys() - texts.keys():
            raise InputError(f"{annotations[min(orphans)]} has no .txt file beside it.")
        if repeated := texts.keys() & taken.keys():
            raise InputError(f"{texts[min(repeated)]} is {taken[min(repeated)]} too. Keep it in one split.")
        taken |= texts
        prefix = f"{split}/" if split else ""
        files.append(SourceFile(f"{prefix}*.txt", partial(_notes, texts, split)))
        files.append(SourceFile(f"{prefix}*.ann", _Annotations(texts, annotations, system, frozenset(types)).rows))
    if titles:
        files.append(SourceFile(Location.of(titles).name, partial(_titles, Location.of(titles), system)))
    return Source("brat", tuple(files))


def _refuse_unread_annotations(folder: Location, read: list[Location]) -> None:
    for child in (child for child in folder.children() if not child.name.startswith(".")):
        if suffix_of(child) != "ann":
            if child.is_folder():
                _refuse_unread_annotations(child, read)
        elif folder not in read:
            raise InputError(f"{folder} has .ann files but is none of {', '.join(_SPLITS)}. Rename it, or move them.")
        elif not child.name.lower().endswith(".ann"):
            raise InputError(f"{child} is compressed. Unpack the .txt and .ann files.")


def _files(folder: Location, ending: str) -> dict[str, Location]:
    visible = (file for file in folder.children() if not file.name.startswith("."))
    return {file.name[: -len(ending)]: file for file in visible if file.name.lower().endswith(ending)}


def _notes(texts: Mapping[str, Location], split: str | None) -> Iterator[StagedRow]:
    for name, file in texts.items():
        ids: StagedRow = {"note_id": name, "encounter_id": name, "patient_id": name}
        yield {"kind": "note", **ids, "category": "Document", "split": split, **exact_text(read_text(file))}


def _titles(file: Location, system: str) -> Iterator[StagedRow]:
    def convert(cells: Cells) -> StagedRow:
        if (cells.keyword("code"), cells.keyword("title")) in _TITLE_HEADERS:
            return {"kind": "blank"}
        code, title = label_in(cells, "code", system, trusted=True), cells.text("title")
        if code is None or title is None:
            raise BadCell("CODE or TITLE is empty")
        return {"kind": "title", **code_columns(code), "title": title}

    return staged_rows(read_headless_list(file, ("code", "title"), convert))


@dataclass(frozen=True)
class _Annotations:
    texts: Mapping[str, Location]
    files: Mapping[str, Location]
    system: str
    types: frozenset[str]

    def rows(self) -> Iterator[StagedRow]:
        seen: set[Code] = set()
        entities = 0
        for name, file in self.files.items():
            text, codes = read_text(self.texts[name]), set[Code]()
            note: StagedRow = {"note_id": name, "text_hash": exact_text(text)["text_hash"]}
            for spans, own in self._entities(file, text, has_mark=_has_byte_order_mark(self.texts[name])):
                entities += 1
                codes.update(own)
                for code in own:
                    yield {"kind": "mention", "spans": spans, **note, **code_columns(code)}
                if not own:
                    yield {"kind": "mention_without_code"}
            case: StagedRow = {"encounter_id": name, "patient_id": name}
            for code in sorted(codes):
                yield {"kind": "code", **case, **code_columns(code)}
            if not codes:
                yield {"kind": "no_code", **case, "note_id": name, "system": self.system}
            seen |= codes
        # Loading either of these would only wipe what an earlier ingest stored.
        folder = next(iter(self.texts.values())).parent
        if self.types and self.files and not entities:
            raise InputError(f"{folder} has no entity of the type {', '.join(sorted(self.types))}. Check --type.")
        if entities and not seen:
            raise InputError(f"No entity in {folder} has a code in an annotator note or a normalisation line.")
        yield from public_titles(seen)

    def _entities(self, file: Location, text: str, *, has_mark: bool) -> Iterator[tuple[list[list[int]], list[Code]]]:
        """A normalisation line wins over a note, which may be a mere remark."""
        lines: dict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        for number, line in enumerate(map(str.strip, read_lines(file)), 1):
            place = f"{file}, line {number}"
            if line[:1] in _LINES and (match := _LINES[line[0]].fullmatch(line)):
                lines[line[0]].append((place, match.groups("")))
            elif not _OTHER_LINE.fullmatch(line):
                raise InputError(f"{place}: this is not a line of BRAT's standoff format, or it is cut short.")
        written: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        entities = {groups[0] for _, groups in lines["T"]}
        if len(entities) < len(lines["T"]):
            raise InputError(f"{file} gives two entities the same id. Renumber them.")
        for kind in "N#":
            for place, (target, value) in lines[kind]:
                if target.startswith("T") and target not in entities:
                    raise InputError(f"{place}: it refers to an entity that the file does not have.")
                written[kind, target].append((place, value))
        for place, (entity, kind, offsets, words) in lines["T"]:
            if not self.types or kind in self.types:
                codes = {code for one in written["N", entity] or written["#", entity] for code in self._codes(*one)}
                yield _spans(place, text, offsets, words, has_mark=has_mark), sorted(codes)

    def _codes(self, place: str, written: str) -> Iterator[Code]:
        parts = [part.strip() for part in re.split(r"[+|,;]", written) if part.strip()]
        if all(map(_CODE.fullmatch, parts)):
            for part in (part for part in parts if part.upper() not in _NO_CODE):
                if (code := parse_code(self.system, part)) is None or not is_code(code, part):
                    raise InputError(f"{place}: the code is not in the form of {self.system}. Check --system.")
                yield code


def _spans(place: str, text: str, offsets: str, words: str, *, has_mark: bool) -> list[list[int]]:
    """The offsets into `text`, which lacks the file's byte-order mark.

    BRAT counts that mark, and a copy to Windows may since have put two characters at each line's end.
    """
    pairs = [[int(offset) for offset in pair.split()] for pair in offsets.split(";")]
    returns = [match.start() - earlier for earlier, match in enumerate(re.finditer("\r\n", text))]
    for mark, added in product((0, 1) if has_mark else (0,), ([], returns)):
        spans = [[max(at - mark, 0) + bisect_left(added, at - mark) for at in pair] for pair in pairs]
        found = "".join(text[start:end] for start, end in spans)
        if _plain(found) == _plain(words) != "" and max(map(max, spans)) <= len(text):
            return sorted(pair for pair in spans if pair[0] < pair[1])
    raise InputError(
        f"{place}: the offsets do not point at the entity's words. The .txt file was edited after it was "
        "annotated, or saved with other line breaks or another encoding."
    )


def _has_byte_order_mark(file: Location) -> bool:
    with file.open() as content:
        return content.read(len(BOM_UTF8)) == BOM_UTF8


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).split())
