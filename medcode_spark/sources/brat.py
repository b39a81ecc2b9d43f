"""BRAT standoff annotations. Each text is one note, one encounter and one patient."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from medcode_spark.codes.systems import parse_code, system_named
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.cells import BadCell, Cells
from medcode_spark.sources.delimited import read_without_header
from medcode_spark.sources.rows import Row, Source, SourceFile, public_titles, text_columns
from medcode_spark.sources.text_files import open_text, read_text
from medcode_spark.storage import Location, PathLike

_SPLITS = ("train", "dev", "test", "background")
_LINES = {
    "T": re.compile(r"(T\w+)\s+(\S+) +(\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)\s+(.*)"),
    "N": re.compile(r"N\w+\s+\S+ +(\w+) +[^\s:]+:(\S+)(?:\s.*)?"),
    "#": re.compile(r"#\w*\s+\S+ +(\w+)(?:\s+(.*))?"),
}
_OTHER_LINE = re.compile(r"(?:[REAM]\d\w*|\*)\s.*|")
_CODE = re.compile(r"\w[\w./:-]{0,39}", re.ASCII)
_NO_CODE = {"NO_CODE", "NOCODE", "NOMAP", "NIL", "CUI-LESS", "NONE"}


def brat_source(path: PathLike, system: str, types: Collection[str] = (), titles: PathLike | None = None) -> Source:
    folder, system = Location.of(path), system_named(system)
    parts: dict[str | None, Location] = {
        child.name.lower(): child for child in folder.children() if child.name.lower() in _SPLITS and child.is_folder()
    }
    if parts:
        others = [child for child in folder.children() if child not in parts.values() and child.is_folder()]
        if stray := next((place for place in (folder, *others) if _files(place, ".ann")), None):
            raise InputError(f"{stray} has .ann files but is none of {', '.join(_SPLITS)}. Rename it, or move them.")
    files, taken = [], dict[str, Location]()
    for split, place in (parts or {None: folder}).items():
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


def _files(folder: Location, ending: str) -> dict[str, Location]:
    visible = (file for file in folder.children() if not file.name.startswith("."))
    return {file.name[: -len(ending)]: file for file in visible if file.name.lower().endswith(ending)}


def _notes(texts: Mapping[str, Location], split: str | None) -> Iterator[Row]:
    for name, file in texts.items():
        ids = dict.fromkeys(("note_id", "encounter_id", "patient_id"), name)
        yield {"kind": "note", **ids, "category": "Document", "split": split, **text_columns(read_text(file))}


def _titles(file: Location, system: str) -> Iterator[Row]:
    def convert(cells: Cells) -> Row:
        code, title = cells.code("code", system), cells.text("title")
        if code is None or title is None:
            raise BadCell("CODE or TITLE is empty")
        return {"kind": "title", **code._asdict(), "title": title}

    return read_without_header(file, ("code", "title"), convert)


@dataclass(frozen=True)
class _Annotations:
    texts: Mapping[str, Location]
    files: Mapping[str, Location]
    system: str
    types: frozenset[str]

    def rows(self) -> Iterator[Row]:
        seen: set[Code] = set()
        entities = 0
        for name, file in self.files.items():
            text, codes = read_text(self.texts[name]), set[Code]()
            note = {"note_id": name, "text_hash": text_columns(text)["text_hash"]}
            for spans, own in self._entities(file, text):
                entities += 1
                codes.update(own)
                yield from ({"kind": "mention", "spans": spans, **note, **code._asdict()} for code in own)
                if not own:
                    yield {"kind": "mention_without_code"}
            case = {"encounter_id": name, "patient_id": name}
            yield from ({"kind": "code", **case, **code._asdict()} for code in sorted(codes))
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

    def _entities(self, file: Location, text: str) -> Iterator[tuple[list[list[int]], list[Code]]]:
        """A normalisation line wins over a note, which may be a mere remark."""
        lines: dict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        with open_text(file) as content:
            for number, line in enumerate(map(str.strip, content), 1):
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
                yield _spans(place, text, offsets, words), sorted(codes)

    def _codes(self, place: str, written: str) -> Iterator[Code]:
        parts = [part.strip() for part in re.split(r"[+|,;]", written) if part.strip()]
        if all(map(_CODE.fullmatch, parts)):
            for part in (part for part in parts if part.upper() not in _NO_CODE):
                if (code := parse_code(self.system, part)) is None:
                    raise InputError(f"{place}: the code is not in the form of {self.system}. Check --system.")
                yield code


def _spans(place: str, text: str, offsets: str, words: str) -> list[list[int]]:
    """Offsets may have been counted before a copy to Windows put two characters at each line's end."""
    pairs = [[int(offset) for offset in pair.split()] for pair in offsets.split(";")]
    returns = [match.start() - earlier for earlier, match in enumerate(re.finditer("\r\n", text))]
    shifted = [[offset + sum(at < offset for at in returns) for offset in pair] for pair in pairs]
    for spans in (pairs, shifted):
        found = "".join(text[start:end] for start, end in spans)
        if _plain(found) == _plain(words) != "" and max(map(max, spans)) <= len(text):
            return sorted(pair for pair in spans if pair[0] < pair[1])
    raise InputError(
        f"{place}: the offsets do not point at the entity's words. The .txt file was edited after it was "
        "annotated, or saved with other line breaks or another encoding."
    )


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).split())
