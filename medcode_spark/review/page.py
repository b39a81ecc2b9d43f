"""The review page, as one file that loads nothing. Data reaches it as JSON, and the script writes it as text alone."""

import base64
import hashlib
from dataclasses import asdict
from importlib import resources

import jinja2

from medcode_spark.review.records import ShownEncounter

_FILES = resources.files("medcode_spark.review") / "templates"


def render(chart: ShownEncounter | None = None, *, reviewer: str | None = None) -> str:
    """With an encounter, a page to read that needs no server; without, the whole application."""
    interactive = ["server.js", "decisions.js", "search.js", "worklist.js", "navigation.js"]
    scripts = ["elements.js", "chart.js", *(["static.js"] if chart else interactive)]
    script, style = "\n".join(map(_read, scripts)), _read("page.css")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        f"base-uri 'none'; form-action 'none'; connect-src '{'none' if chart else 'self'}'"
    )
    template = jinja2.Environment(autoescape=True).from_string(_read("page.html"))
    return template.render(policy=policy, script=script, style=style, chart=chart and asdict(chart), reviewer=reviewer)


def _read(name: str) -> str:
    return (_FILES / name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
