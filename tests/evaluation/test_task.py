import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from medcode_spark import commands
from medcode_spark.errors import InputError
from medcode_spark.evaluation.task import Extent, TaskAccumulator
from medcode_spark.records import Code, Encounter, Evidence, Mention, Note
from tests.support.codiesp import write_corpus

FEVER, CHILLS, COUGH = (Code("ICD10CM", code) for code in ("R50.9", "R50.81", "R05"))
SCAN = Code("ICD10PCS", "BW20ZZZ")


def test_the_prototypes_files_get_their_official_scores(shared):
    lists = sorted((shared / "data/icd").glob("codiesp-*.tsv.gz"))
    results = commands.score(shared / "data/codiesp/dev", shared / "cases/codiesp-scoring", valid_codes=lists)
    assert [round(results[subtask].official["map"], 3) for subtask in "DP"] == [0.629, 0.530]
    assert results["X"].official == pytest.approx({"precision": 0.726, "recall": 0.501, "f1": 0.593}, abs=5e-4)
    assert list(results["X"].modes) == ["all", "train_dev", "category"]
    assert 0.3 < results["X"].modes["all"]["token_f1"] < 0.7


@given(st.permutations(range(40)), st.sets(st.integers(0, 39), min_size=1))
def test_average_precision_is_scikit_learns(order, gold):
    accumulator, codes = TaskAccumulator(), [Code("S", str(number)) for number in range(40)]
    accumulator.add_codes([codes[number] for number in order], (), [codes[number] for number in gold])
    expected = average_precision_score([number in gold for number in order], range(40, 0, -1))
    metrics = accumulator.metrics()["all"]
    assert metrics["task_map"] == pytest.approx(expected)
    assert metrics["task_map_at_10"] <= metrics["task_map_at_30"] <= metrics["task_map"]


def test_leaving_a_case_out_raises_only_the_official_map():
    accumulator = TaskAccumulator()
    accumulator.add_codes([FEVER], (), [FEVER])
    accumulator.add_codes([], (), [FEVER])
    accumulator.add_codes([FEVER], (), [])
    assert (accumulator.official_map(), accumulator.metrics()["all"]["task_map"]) == pytest.approx((1 / 2, 1 / 3))


def test_modes_and_unseen_codes():
    accumulator = TaskAccumulator(known={FEVER, COUGH}, seen={COUGH})
    accumulator.add_codes([CHILLS, SCAN, FEVER, COUGH], [CHILLS, COUGH], [FEVER, COUGH, SCAN])
    modes = accumulator.metrics()
    assert [mode["task_map_diagnoses"] for mode in modes.values()] == pytest.approx([(1 / 2 + 2 / 3) / 2, 1, 1])
    assert [mode["micro_f1"] for mode in modes.values()] == pytest.approx([2 / 5, 2 / 3, 4 / 5])
    assert (modes["all"]["unseen_recall"], modes["all"]["unseen_recall_at_30"]) == (0, 1)


@pytest.mark.parametrize(("start", "end", "right"), [(20, 30, 1), (10, 40, 1), (9, 30, 0), (20, 41, 0), (21, 30, 0)])
def test_a_span_must_hold_the_gold_with_at_most_ten_characters_to_spare(start, end, right):
    accumulator = TaskAccumulator()
    accumulator.add_spans([Extent(FEVER, "n", start, end), Extent(FEVER, "n", 20, 30)], [Extent(FEVER, "n", 20, 30)])
    assert accumulator.metrics()["all"]["span_f1"] == right


def test_tokens_count_by_word_and_code():
    accumulator, encounter = TaskAccumulator(), Encounter("e", (Note("n", "high fever and cough"),))
    gold = [Mention(FEVER, Evidence("n", ((0, 10),))), Mention(COUGH, Evidence("n", ((15, 20),)))]
    accumulator.add_tokens(encounter, [Mention(FEVER, Evidence("n", ((5, 10), (15, 20))))], gold)
    assert [accumulator.metrics()["all"][f"token_{name}"] for name in ("precision", "recall")] == [1 / 2, 1 / 3]


def test_case_duplicates_and_invalid_codes_follow_the_official_rules(tmp_path):
    (tmp_path / "run.tsv").write_bytes("a\tzzz\r\na\tR05\r\na\tr05\r\n\r\na\tJ189\r\n".encode("utf-8-sig"))
    (tmp_path / "valid.tsv").write_text("r05\tTos\tCough\nj18.9\t\tPneumonia\n")
    gold = write_corpus(tmp_path) / "train/trainD.tsv"
    result = commands.score(gold, tmp_path / "run.tsv", valid_codes=[tmp_path / "valid.tsv"])["D"]
    assert (result.official["map"], result.invalid_rows) == (0.5, 1)


@pytest.mark.parametrize(
    ("gold", "content", "cause"),
    [
        ("trainD.tsv", "case\tcode\na\tr05\n", "line 1: CODE is empty or a heading"),
        ("trainD.tsv", "a,r05\n", "line 1: the row has 1 fields.*must be CASE, CODE"),
        ("trainD.tsv", "r05\ta\n", "none of the gold's cases"),
        ("trainD.tsv", "a\tr05\nA\tj18.9\n", "in another letter case"),
        ("trainX.tsv", "a\t0 8;15 22\tDIAGNOSTICO\tj18.9\n", "one `start end`"),
        ("text_files/a.txt", "", "must end in D.tsv"),
    ],
)
def test_a_bad_submission(tmp_path, gold, content, cause):
    (tmp_path / "run.tsv").write_text(content)
    with pytest.raises(InputError, match=cause):
        commands.score(write_corpus(tmp_path) / "train" / gold, tmp_path / "run.tsv")
