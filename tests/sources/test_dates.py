from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.sources.formats.cells import BadCell, Cells
from medcode_spark.sources.formats.dates import DateStyle

MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1)).map(lambda at: at.replace(second=0, microsecond=0))
SPELLINGS = [
    *("%Y-%m-%dT%H:%M:%S.000+01:00", "%Y%m%d %H%M", "%Y%m%d%H%M%S", "%Y/%m/%d %I:%M %p", "%H:%M %Y.%m.%d"),
    *("%d-%b-%Y %H:%M", "%B %d, %Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%Y %m %d %H:%M"),
    *("%d%b%Y:%H:%M:%S", "%d%b%Y:%H:%M:%S.000", "%d-%b-%Y %I.%M.%S.000000000 %p -05:00", "%Y-%m-%d-%H.%M.%S.000000"),
]
NUMBERED = [
    *("{0}.{1}.%Y %H:%M", "{0}/{1}/%Y %I:%M:%S %p", "{0}-{1}-%YT%H:%M:%S", "%a {0}/{1}/%Y %H:%M", "{0} {1} %Y %H:%M"),
    *("%H:%M {0}/{1}/%Y", "{0}{1}%Y %H:%M", "{0}/{1}/%Y, %H:%M", "{0}/{1}/%Y %H%M", "{0}. {1}. %Y %H:%M"),
    *("{0}/{1}/%Y %H.%M.%S", "%A, {0}/{1}/%Y at %I:%M %p"),
]


def time_of(text, order=None, *formats):
    return Cells({"at": 0}, [text]).time("at", DateStyle(order, formats))


@given(MOMENTS, st.sampled_from([None, "dmy", "mdy"]))
def test_a_spelling_that_leaves_no_doubt_reads_alike_in_any_order(moment, order):
    assert {form: time_of(moment.strftime(form), order) for form in SPELLINGS} == dict.fromkeys(SPELLINGS, moment)


@given(MOMENTS, st.sampled_from([("dmy", "%d", "%m"), ("mdy", "%m", "%d")]))
def test_the_order_holds_in_every_spelling(moment, order):
    found = {form: time_of(moment.strftime(form.format(*order[1:])), order[0]) for form in NUMBERED}
    assert found == dict.fromkeys(NUMBERED, moment)


@pytest.mark.parametrize("form", NUMBERED)
def test_without_an_order_day_and_month_are_never_guessed(form):
    with pytest.raises(BadCell, match="`date_order`"):
        time_of(datetime(2024, 4, 3, 13, 5).strftime(form.format("%d", "%m")))


@pytest.mark.parametrize(
    ("text", "order", "cause"),
    [
        ("03/04/2024", None, "either way round"),
        ("13/04/2024", "mdy", "in the order mdy"),
        ("03/04/24", "dmy", "no year of four digits"),
        ("03/04/24 1530", "dmy", "no year of four digits"),
        ("03/04/05 1530", "dmy", "no year of four digits"),
        ("03-APR-24 01.05.00.000000 PM", None, "`date_format`"),
        ("03APR24:13:05:00", None, "`date_format`"),
        ("2024-13-04", "dmy", "not a date"),
        ("2024/13/04", None, "not a date"),
        ("45355", None, "day number"),
        ("March 2024", None, "lacks its day"),
        ("Mr Zorblatt 1950", None, "not a date"),
    ],
)
def test_a_time_in_doubt_is_refused(text, order, cause):
    with pytest.raises(BadCell, match=cause):
        time_of(text, order)


def test_a_format_is_followed_and_nothing_else_is_tried():
    assert time_of("03-APR-24", None, "%d/%m/%y", "%d-%b-%y") == datetime(2024, 4, 3)
    assert time_of("03/04/67", None, "%d/%m/%y") == datetime(1967, 4, 3)
    assert time_of("2024-04-03 10:30:00", None, "%d/%m/%y") == datetime(2024, 4, 3, 10, 30)
    with pytest.raises(BadCell, match="does not fit the `date_format` %d/%m/%y"):
        time_of("04/13/24", None, "%d/%m/%y")
