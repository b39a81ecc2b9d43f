from typing import get_args

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.review.listing import Listing, View
from medcode_spark.review.records import Decision

STAYS = st.lists(
    st.tuples(st.sampled_from([None, 0.3, 0.9]), st.sampled_from([None, "2024-03-09"]), st.booleans()),
    min_size=1,
    max_size=12,
)


@given(STAYS, st.sampled_from(get_args(View.model_fields["sort"].annotation)), st.booleans())
def test_next_visits_every_encounter_once_whichever_are_finished_on_the_way(stays, sort, descending):
    frame = pd.DataFrame(stays, columns=["best_score", "discharged_on", "finish"]).assign(
        encounter_id=lambda rows: rows.index.astype(str),
        **dict.fromkeys(["patient_id", "status", "stale", "run_id", "model_digest", "input_hash", "threshold"]),
        billed="ICD10CM I10",
        not_billed="ICD10CM J18.9",
        little_support="",
        billed_count=1,
        not_billed_count=1,
        little_support_count=0,
    )
    listing, view, visited = Listing(frame), View(sort=sort, descending=descending), []
    listed = [row.encounter_id for row in listing.page(view).rows]
    while place := listing.place_after(view):
        visited.append(stay := place[1])
        if frame.finish[int(stay)]:
            accepted = Decision(encounter_id=stay, system="ICD10CM", code="J18.9", decision="accept", reviewer="a")
            listing.set_decisions(stay, [accepted])
        view = view.model_copy(update={"place": place})
    assert visited == listed
    assert sorted(visited) == sorted(frame.encounter_id)
    assert listing.page(view).total == (~frame.finish).sum()
