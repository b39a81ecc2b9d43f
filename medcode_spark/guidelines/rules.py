"""The rules, in the order in which they apply."""

from collections.abc import Collection

from medcode_spark.guidelines import assertion_rules, combination_rules, redundancy_rules, validity_rules
from medcode_spark.guidelines.claim import Claim, Rule
from medcode_spark.guidelines.pregnancy_rules import pregnancy
from medcode_spark.guidelines.sequencing import sequence

_ADDITIONAL_CODE = Rule("additional_code", "I.A.13", combination_rules.additional_code)
_LESS_SPECIFIC = Rule("less_specific", "I.B.2", redundancy_rules.less_specific)
_NOT_BILLABLE = Rule("not_billable", "I.B.2", validity_rules.not_billable, warns=True)

ASSERTION_RULES = (
    Rule("negated", "I.A.19", assertion_rules.negated, warns=True),
    Rule("hypothetical", "I.B.11, III", assertion_rules.hypothetical),
    Rule("other_person", "III", assertion_rules.other_person),
    Rule("family_history", "I.C.21.c.4", assertion_rules.family_history, warns=True),
    Rule("uncertain", "II.H, III.C, IV.H", assertion_rules.uncertain),
    Rule("historical", "I.C.21.c.4", assertion_rules.historical),
)
RULES = (
    *ASSERTION_RULES,
    Rule("age", "I.B.1", validity_rules.age),
    Rule("sex", "I.B.1", validity_rules.sex),
    # Some rules apply twice, since a code that one rule adds can set off another.
    _NOT_BILLABLE,
    _ADDITIONAL_CODE,
    Rule("combination", "I.A.15, I.B.9", combination_rules.combination),
    Rule("hypertension", "I.C.9.a", combination_rules.hypertension),
    _LESS_SPECIFIC,
    Rule("pregnancy", "I.C.15.a", pregnancy),
    _ADDITIONAL_CODE,
    Rule("never_alone", "I.A.13", combination_rules.never_alone),
    Rule("integral_symptom", "I.B.5", redundancy_rules.integral_symptom),
    Rule("excludes1", "I.A.12.a", redundancy_rules.excludes1, warns=True),
    _LESS_SPECIFIC,
    _NOT_BILLABLE,
)
RULE_NAMES = tuple(dict.fromkeys(rule.name for rule in RULES))


def apply_guidelines(claim: Claim, rules_off: Collection[str] = ()) -> None:
    """Decides which of the claim's candidates are assigned, adds the codes that they call for, and ranks them."""
    for rule in RULES:
        if rule.warns or rule.name not in rules_off:
            claim.apply(rule, is_binding=rule.name not in rules_off)
    sequence(claim)
