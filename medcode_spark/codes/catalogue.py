"""Whole code sets: every code and category, with its title and the other names that CMS lists for it."""

from functools import cache
from pathlib import Path

from medcode_spark.codes import tabular
from medcode_spark.codes.cache import cached
from medcode_spark.codes.systems import category_of, parse_code
from medcode_spark.codes.tabular import Entry
from medcode_spark.codes.titles import cms_titles, list_file, title_of
from medcode_spark.records import Code


@cache
def catalogue(system: str) -> dict[Code, Entry]:
    """Empty for a system that has no public list."""
    entries = {code: Entry(title) for text, title in cms_titles(system).items() if (code := parse_code(system, text))}
    if system == "ICD10CM":
        entries.update(tabular.entries(tabular.built_in()))
    for parent in sorted({category_of(code) for code in entries} - entries.keys()):
        if title := title_of(parent):
            entries[parent] = Entry(title, billable=False)
    return entries


@cache
def listed_titles(system: str) -> dict[str, str]:
    """Undotted code to title, in order, for each code and heading of an ICD system. It is quick to load."""

    def build() -> dict[str, str]:
        return dict(sorted((code.code.replace(".", ""), entry.title) for code, entry in catalogue(system).items()))

    return cached(f"titles-{system}", [Path(__file__), list_file(system), *tabular.sources()], build)


@cache
def listed_codes(system: str) -> list[str]:
    return list(listed_titles(system))
