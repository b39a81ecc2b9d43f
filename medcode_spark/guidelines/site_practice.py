"""Finds the rules that a site's own coders do not follow, so that a model trained on their codes leaves them off."""

from collections import Counter
from collections.abc import Iterable, Set

from medcode_spark.guidelines.claim import Claim
from medcode_spark.guidelines.rules import ASSERTION_RULES, RULE_NAMES
from medcode_spark.records import Code

_FEWEST_CONFLICTS = 3
# A model fits its own training cases well, so a few conflicts with an assertion rule show only that the rule misread
# a sentence. Those rules guard against the worst errors, and stay on unless the conflicts are a habit.
_HABITUAL_SHARE = 0.005


def rules_not_followed(claims: Iterable[tuple[Claim, Set[Code]]]) -> tuple[str, ...]:
    """From claims that the guidelines decided, each with the codes that the site billed.

    A rule is not followed if more of its changes go against the billed codes than with them.
    """
    against, along, billed_codes = Counter[str](), Counter[str](), 0
    for claim, billed in claims:
        billed_codes += len(billed)
        for rule, code, assigned in claim.changes:
            (along if (code in billed) == assigned else against)[rule] += 1
    guards = {rule.name for rule in ASSERTION_RULES}
    least = {name: max(_FEWEST_CONFLICTS, _HABITUAL_SHARE * billed_codes * (name in guards)) for name in RULE_NAMES}
    return tuple(name for name in RULE_NAMES if against[name] > along[name] and against[name] >= least[name])
