"""The experiments of "Medical code prediction with multi-view convolution and description-regularized label-dependent
attention", and the figures that it reports for them on MIMIC-III."""

from typing import Any, NamedTuple

from medcode_spark.coders.mvc.ablations import SUMMARIES

SETS: dict[str, dict[str, Any]] = {
    "Dis-50": {"numbers": "drop", "categories": [SUMMARIES], "top_codes": 50},
    "Dis": {"numbers": "drop", "categories": [SUMMARIES]},
    "Full": {"numbers": "drop"},
}

STATISTICS = ("encounters", "tokens", "types", "codes", "unique_codes", "cardinality")
TABLE_1 = {
    ("Dis", "train"): (47_723, 70_846_775, 140_796, 758_216, 8_693, 15.89),
    ("Dis", "test"): (3_372, 6_043_744, 42_860, 61_579, 4_085, 18.26),
    ("Dis", "dev"): (1_631, 2_910_871, 30_969, 28_897, 3_012, 17.72),
    ("Full", "train"): (47_723, 206_783_294, 211_891, 758_216, 8_693, 15.89),
    ("Full", "test"): (3_372, 19_266_433, 59_436, 61_579, 4_085, 18.26),
    ("Full", "dev"): (1_631, 9_209_681, 41_786, 28_897, 3_012, 17.72),
    ("Dis-50", "train"): (8_066, 12_338_530, 59_168, 45_906, 50, 5.69),
    ("Dis-50", "test"): (1_729, 3_156_603, 31_999, 10_442, 50, 6.04),
    ("Dis-50", "dev"): (1_574, 2_830_896, 30_476, 925, 50, 5.88),  # 925 is as printed; 5.88 an encounter is over 9,000
}

ALL_CODES = {
    "micro_f1_at_half_procedures": "Proc. F1",
    "micro_f1_at_half_diagnoses": "Diag. F1",
    "micro_f1_at_half": "Micro-F1",
    "precision_at_8": "P@8",
    "pr_auc": "PR AUC",
}
TOP_CODES = {
    "micro_f1_at_half": "Micro-F1",
    "f1_of_macro_means_at_half": "Macro-F1",
    "precision_at_5": "P@5",
    "pr_auc": "PR AUC",
}


class Experiment(NamedTuple):
    set: str
    method: str
    recipe: str
    all_codes: tuple[float, ...]
    """In percent and in the order of `ALL_CODES`, as far as the paper gives them."""
    top_codes: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.method}-{self.set.replace('-', '')}".lower().replace(" ", "-")


TABLE_3 = (
    Experiment("Dis-50", "LEAM", "leam", (), (61.9, 54.0, 61.2)),
    Experiment("Dis-50", "DR-CAML", "dr-caml", (), (63.3, 57.6, 61.8)),
    Experiment("Dis-50", "MVC-LDA", "mvc-lda-dis50", (), (66.82, 59.65, 64.43, 73.42)),
    Experiment("Dis-50", "MVC-RLDA", "mvc-rlda-dis50", (), (67.41, 61.47, 64.11, 71.76)),
    Experiment("Dis", "Flat SVM", "flat-svm", (42.12, 38.50, 39.67), (60.25, 52.39)),
    Experiment("Dis", "Hierarchical SVM", "hierarchical-svm", (45.97, 43.25, 44.13), (61.43, 55.28)),
    Experiment("Dis", "CAML", "caml", (59.05, 49.86, 52.03, 69.48, 54.85), (70.21, 63.83, 66.33, 74.12)),
    Experiment("Dis", "MVC-LDA", "mvc-lda-dis", (61.17, 52.25, 54.27, 70.50, 56.28), (72.69, 67.39, 67.77, 76.73)),
    Experiment("Dis", "MVC-RLDA", "mvc-rlda-dis", (62.08, 52.97, 54.96, 71.57, 56.70), (72.54, 67.86, 68.00, 77.37)),
    Experiment("Full", "MVC-LDA", "mvc-lda-full", (63.00, 52.65, 54.92, 70.58, 56.40), (73.13, 67.85, 68.06, 77.95)),
    Experiment("Full", "MVC-RLDA", "mvc-rlda-full", (63.96, 53.53, 55.85, 72.08, 56.19), (73.80, 68.65, 68.56, 78.47)),
)

# Table 2's space. The other three kernels are 2, 4 and 6 narrower than the widest.
WIDEST_KERNELS = (8, 10, 12, 14)
FILTERS = (30, 100)
DESCRIPTION_WEIGHTS = (0.001, 0.0001, 0.0005, 0.0007, 0.01)
DESCRIPTION_WEIGHTS_FOR_TOP_CODES = (0.001, 0.0001, 0.005, 0.05, 0.01)
