"""Ventilation, whose code says how long it lasted, and transfusions, whose codes say what was given."""

from collections.abc import Iterator

from medcode_spark.coders.builtin.procedures.building import Builder, Built
from medcode_spark.coders.builtin.procedures.context import NUMBER, Context, number_in

_PRODUCTS = {
    r"P?RBCs?|red (?:blood )?cells?|packed": "N",
    r"platelets(?! (?:\w+ )?\d)|platelet transfusions?": "R",
    r"FFP|frozen plasma": "K",
    r"cryo(?:precipitate)?": "M",
}


def ventilation(builder: Builder, context: Context) -> Iterator[Built]:
    """Where the note gives no duration, it takes the middle one, 24 to 96 hours."""
    is_invasive = not context.meets("BiPAP|non ?invasive|NIPPV")
    about = r"ventilat\w+|(?:in|ex)tubated" if is_invasive else "BiPAP|non ?invasive|NIPPV"
    text = " ".join([context.clause, *map(context.note.text, context.note.affirming(about))])
    span = rf"(?:for|after|x|of|over) (?:[a-z]+ ){{0,3}}{NUMBER}"
    days = number_in(text, f"{span} days?", rf"{NUMBER} days (?:of|later)")
    if (last_day := number_in(text, rf"extubated (?:\w+ ){{0,4}}day ?#? ?{NUMBER}")) and not days:
        days = last_day - 1
    hours = number_in(text, f"{span} (?:hours?|hrs?|h)", f"{NUMBER} hours") or 24 * (days or 0)
    if not hours and context.meets(r"overnight|briefly|hours"):
        hours = 1
    duration = "4" if not hours else "3" if hours < 24 else "4" if hours <= 96 else "5"
    yield Built(f"5A19{duration}5Z" if is_invasive else f"5A09{duration}57")


def transfusion(builder: Builder, context: Context) -> Iterator[Built]:
    """Red cells through a peripheral vein, unless the note says otherwise."""
    vein = "4" if context.meets("central (?:line|vein|venous)|PICC") else "3"
    for product in [product for name, product in _PRODUCTS.items() if context.meets(name)] or ["N"]:
        yield Built(f"302{vein}3{product}1")
