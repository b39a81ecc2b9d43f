"""Charlson's conditions as Quan et al. (2005) code them: their enhanced ICD-9-CM list, and their ICD-10 list.

Each entry stands for a code, or a range, with all below it. Ranges are cut around C7A, C7B and J4A, which came later.
"""

from medcode_spark.codes.ranges import Range

_CONDITIONS = {
    "myocardial_infarction": ("410 412", "I21 I22 I25.2"),
    "congestive_heart_failure": (
        "398.91 402.01 402.11 402.91 404.01 404.03 404.11 404.13 404.91 404.93 425.4-425.9 428",
        "I09.9 I11.0 I13.0 I13.2 I25.5 I42.0 I42.5-I42.9 I43 I50 P29.0",
    ),
    "peripheral_vascular_disease": (
        "093.0 437.3 440 441 443.1-443.9 447.1 557.1 557.9 V43.4",
        "I70 I71 I73.1 I73.8 I73.9 I77.1 I79.0 I79.2 K55.1 K55.8 K55.9 Z95.8 Z95.9",
    ),
    "cerebrovascular_disease": ("362.34 430-438", "G45 G46 H34.0 I60-I69"),
    "dementia": ("290 294.1 331.2", "F00-F03 F05.1 G30 G31.1"),
    "chronic_pulmonary_disease": (
        "416.8 416.9 490-505 506.4 508.1 508.8",
        "I27.8 I27.9 J40-J44 J45-J47 J60-J67 J68.4 J70.1 J70.3",
    ),
    "rheumatic_disease": ("446.5 710.0-710.4 714.0-714.2 714.8 725", "M05 M06 M31.5 M32-M34 M35.1 M35.3 M36.0"),
    "peptic_ulcer_disease": ("531-534", "K25-K28"),
    "mild_liver_disease": (
        "070.22 070.23 070.32 070.33 070.44 070.54 070.6 070.9 570 571 573.3 573.4 573.8 573.9 V42.7",
        "B18 K70.0-K70.3 K70.9 K71.3-K71.5 K71.7 K73 K74 K76.0 K76.2-K76.4 K76.8 K76.9 Z94.4",
    ),
    "diabetes_without_complication": (
        "250.0-250.3 250.8 250.9",
        " ".join(f"E1{kind}.{form}" for kind in "01234" for form in "01689"),
    ),
    "diabetes_with_complication": (
        "250.4-250.7",
        " ".join(f"E1{kind}.{form}" for kind in "01234" for form in "23457"),
    ),
    "hemiplegia_or_paraplegia": (
        "334.1 342 343 344.0-344.6 344.9",
        "G04.1 G11.4 G80.1 G80.2 G81 G82 G83.0-G83.4 G83.9",
    ),
    "renal_disease": (
        "403.01 403.11 403.91 404.02 404.03 404.12 404.13 404.92 404.93 582 583.0-583.7 585 586 588.0 V42.0 V45.1 V56",
        "I12.0 I13.1 N03.2-N03.7 N05.2-N05.7 N18 N19 N25.0 Z49.0-Z49.2 Z94.0 Z99.2",
    ),
    "malignancy": (
        "140-172 174-195.8 200-208 238.6",
        "C00-C26 C30-C34 C37-C41 C43 C45-C58 C60-C75 C76 C81-C85 C88 C90-C97",
    ),
    "moderate_or_severe_liver_disease": (
        "456.0-456.2 572.2-572.8",
        "I85.0 I85.9 I86.4 I98.2 K70.4 K71.1 K72.1 K72.9 K76.5-K76.7",
    ),
    "metastatic_solid_tumour": ("196-199", "C77-C80"),
    "aids": ("042-044", "B20-B22 B24"),
}
CHARLSON = {
    name: {
        system: [Range.of(system, *entry.split("-")) for entry in listed.split()]
        for system, listed in zip(("ICD9CM", "ICD10CM"), lists, strict=True)
    }
    for name, lists in _CONDITIONS.items()
}
