import pytest

from medcode_spark.errors import InputError
from medcode_spark.text.markup import plain_text


@pytest.mark.parametrize(
    "text",
    [
        "BP <120 and >80",
        "Nodule <5 mm.\r\n\r\n  Seen by <name> on <date>.",
        "a<b and c>d, p <0.05, <p value> &lt; 1",
        "She typed {\\rtf1 into the form.",
        "",
    ],
)
def test_other_text_is_untouched(text):
    assert plain_text(text) is text


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("<p>No fever</p><p>Hypokalemia</p>", ["No fever", "Hypokalemia"]),
        ("No fever<BR>Hypo<span class='x'>kalemia</span>", ["No fever", "Hypokalemia"]),
        ("<div>K &lt;3, BP <120 and >80, Na<low. Gout&nbsp;too</div>", ["K <3, BP <120 and >80, Na<low. Gout too"]),
        ("<p>Hb<normal and WBC>normal</p>", ["Hb<normal and WBC>normal"]),
        ("<b>Plan:</b>\nNo fever\nHypokalemia", ["Plan:", "No fever", "Hypokalemia"]),
        ("<dl><dt>No fever</dt><dd>Gout</dd></dl>Asthma<hr>Anemia", ["No fever", "Gout", "Asthma", "Anemia"]),
        ("<table><tr><td>Gout</td></tr><tr><td>No fever</td></tr></table>", ["Gout", "No fever"]),
        (
            '\ufeff<?xml version="1.0" encoding="latin-1"?><!DOCTYPE html><html><head><title>Sepsis form</title>'
            "<style>p {color: red}</style></head><body><!-- stroke --><p>Ménière<o:p></o:p></p></body></html>",
            ["Ménière"],
        ),
        ("<html><body><p>Gout</p></body></html>\nAddendum: asthma", ["Gout", "Addendum: asthma"]),
        ("<font size=2>Gout<br>" * 3000, ["Gout"] * 3000),
        ("<p></p>", []),
        (
            "<table><tr><td><p>Gout</p><td>No<tr><td>Left<br>leg<td>Acute<br>pain</table>",
            ["Gout | No", "Left", "leg", "Acute", "pain"],
        ),
        (r"{\rtf1\trowd\cellx90 No fever\cell Hypokalemia\cell 3.1\cell\row}", ["No fever", "Hypokalemia | 3.1"]),
        (r"{\rtf1 " + r'{\field{\*\fldinst{HYPERLINK "x"}}{\fldrslt{ Chart}}} gout\par' * 2 + "}", ["Chart gout"] * 2),
        (
            r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}No fever\par M\'e9ni\'e8re, non\_small\~cell \u-10179?\u-8704?}",
            ["No fever", "Ménière, non-small cell 😀"],
        ),
    ],
    ids=range(15),
)
def test_markup_gives_the_lines_that_its_reader_sees(body, lines):
    assert [line.strip() for line in plain_text(body).splitlines() if line.strip()] == lines


@pytest.mark.parametrize("body", ["<div>" * 5000 + "Gout", r"{\rtf1 Gout \u99999999?}"], ids=["html", "rtf"])
def test_markup_that_cannot_be_read_whole_is_refused_without_its_text(body):
    with pytest.raises(InputError, match="plain text") as refusal:
        plain_text(body)
    assert "Gout" not in str(refusal.value)
