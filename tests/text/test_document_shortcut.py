from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.text.document import Document

_PIECES = [
    "fever",
    "no",
    "possible",
    "ruled out",
    ". ",
    ", ",
    "\n",
    "\n- ",
    "Denies:",
    "mother had",
    "\nPMH:",
    "\nPlan:",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=25).map(" ".join))
def test_the_quick_test_never_affirms_what_the_full_reading_doubts(text):
    document = Document(text)
    for start in (at for at in range(len(text)) if text.startswith("fever", at)):
        assert not (document.is_plainly_affirmed(start, start + 5) and document.assertion(start, start + 5))
