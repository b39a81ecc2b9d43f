"""The plain text of a note whose body is HTML or RTF."""

import re
from typing import Any

from medcode_spark.errors import InputError

_BLOCK_TAGS = "html|body|p|div|br|hr|h[1-6]|ul|ol|li|dl|dt|dd|table|tr|td|th|pre|blockquote|section|article"
_STYLE_TAGS = "font|b|i|u|em|strong"
# Clinicians write "<5 mm" and templates leave "<name>", so only HTML's own tags count.
_HTML = re.compile(
    rf"</(?:{_BLOCK_TAGS}|{_STYLE_TAGS}|span|a|sub|sup)\s*>|<(?:html|body|p|div|br|hr|li|table|tr|td)(?:\s*/?>|\s+[\w:-]+\s*=)",
    re.IGNORECASE,
)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK_TAGS})[\s/>]", re.IGNORECASE)
# Editors leave <font> unclosed, which nests a long note too deeply, and the parser drops an addendum after </html>.
_HARMFUL_TAG = re.compile(rf"</?(?:{_STYLE_TAGS})(?:\s[^<>=]*+=[^<>]*+)?>|</(?:body|html)\s*>", re.IGNORECASE)
_LESS_THAN_SIGN = re.compile(r"<(?![!?]|/?[a-z][\w:-]*+(?:\s*+/?>|\s[^<>=]*+=[^<>]*+>|\s++nowrap>))", re.IGNORECASE)
_RTF = re.compile(r"[\s\ufeff]*+(?=\{\\rtf)")
_RTF_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\xad": None, "\u2011": "-"})
_CELL_END = "\ue000"  # for private use, so it is no letter of a note
_RTF_CELL_END = re.compile(r"(?<!\\)\\(?:nest)?cell(?![a-z]) ?")
_BEFORE_A_RESULT = re.compile(
    rf"{_CELL_END}\s*+(?=[<>]?\d|(?:yes|no|none|positive|negative|present|absent|denied|denies|ruled out)"
    rf"[ .]*+(?:{_CELL_END}|$))",
    re.IGNORECASE | re.MULTILINE,
)


def plain_text(text: str) -> str:
    """Convert an HTML or RTF body to the text that its reader sees.

    Args:
        text: A note as its source holds it.

    Returns:
        Its words, with a line break where the markup has one. Any other text is returned as it is.

    Example:
        >>> plain_text("<div>No fever</div><div>Hypokalemia</div>")
        'No fever\\nHypokalemia'
    """
    if start := _RTF.match(text):
        return _with_cells_apart(_from_rtf(text[start.end() :]))
    if "<" in text and _HTML.search(text):
        return _with_cells_apart(_from_html(text))
    return text


def _with_cells_apart(text: str) -> str:
    """A cell starts a line, so that "No fever" does not deny its neighbour. A bare result stays with its label."""
    return re.sub(rf"{_CELL_END}\s*", "\n", _BEFORE_A_RESULT.sub(" | ", text)).strip()


def _from_html(text: str) -> str:
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.html_engine import Inscriptis
    from inscriptis.html_properties import Display
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.html_element import HtmlElement
    from lxml.html import HTMLParser, document_fromstring

    html = _LESS_THAN_SIGN.sub("&lt;", _HARMFUL_TAG.sub("", text.lstrip("\ufeff")))
    if not _BLOCK_TAG.search(html):  # plain text with a few words in bold has only its line breaks for structure
        html = f"<pre>{html}</pre>"
    blocks = {tag: HtmlElement(display=Display.block) for tag in ("section", "dl", "dt", "dd", "hr", "caption")}
    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    tree = document_fromstring(b"<html>" + html.encode(errors="replace"), parser)
    _flatten_tables(tree)
    try:
        return Inscriptis(tree, ParserConfig(css=CSS_PROFILES["strict"] | blocks)).get_text()
    except RecursionError:
        raise InputError("A note's HTML is nested too deeply to be read. Export it as plain text.") from None


def _flatten_tables(tree: Any) -> None:
    """Makes each row a line, and marks where its cells end. Laid out in columns, two cells' lines would interleave."""
    for element in list(tree.iter("table", "tr", "td", "th")):
        if element.tag in ("table", "tr"):
            element.tag = "div"
            continue
        element.tag = "span"
        if len(element) == 1 and element[0].tag in ("p", "div"):  # Word wraps each cell's text in a paragraph
            element[0].tag = "span"
        if element.getnext() is not None:
            element.tail = f"{element.tail or ''}{_CELL_END}"


def _from_rtf(text: str) -> str:
    from striprtf.striprtf import rtf_to_text

    text = _RTF_CELL_END.sub(_CELL_END, text)
    try:
        # The space keeps striprtf from adding links' addresses, which repeats all the text between two links.
        plain = rtf_to_text(text.replace("\\fldinst{", "\\fldinst {"), errors="replace")
    except (ValueError, TypeError, LookupError, OverflowError):
        raise InputError("A note's RTF is damaged. Export it again, or as plain text.") from None
    # RTF spells an emoji as two halves, which only UTF-16 puts together.
    whole = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole.translate(_RTF_TYPOGRAPHY)
