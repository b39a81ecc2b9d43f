"""The options that commands share, and the session and lakehouse behind them."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from medcode_spark.training.recipe import Recipe

LakehouseOption = Annotated[
    str | None,
    typer.Option("--lakehouse", envvar="MEDCODE_LAKEHOUSE", help="A folder, a storage URI or catalog.schema."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelArgument = Annotated[str, typer.Argument(help="NAME (its champion), NAME@alias, NAME/version or a folder.")]
RecipeArgument = Annotated[str, typer.Argument(help="A shipped recipe's name, or a YAML file.")]
SplitOption = Annotated[str, typer.Option(help="The split to score.")]
ReportOption = Annotated[str | None, typer.Option(help="The report's HTML file. Default: in the lakehouse's reports/.")]
MinScoreOption = Annotated[float | None, typer.Option(min=0, max=1, help="The lowest score kept. Default: 0.01.")]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting.")]


def date_option(name: str, meaning: str) -> Any:
    def parse(text: str) -> date:
        try:
            return date.fromisoformat(text)
        except ValueError:
            raise typer.BadParameter("write it as YYYY-MM-DD.") from None

    return typer.Option(name, parser=parse, metavar="DATE", help=meaning)


def chosen_lakehouse(lakehouse: str | None) -> Lakehouse:
    if not lakehouse:
        raise MedcodeError("No lakehouse is given. Add --lakehouse FOLDER, or set MEDCODE_LAKEHOUSE.")
    return Lakehouse.at(lakehouse)


def chosen_recipe(recipe: str, overrides: list[str] | None, **flags: object) -> "Recipe":
    """Read before Spark starts, so that a mistake is refused at once. A flag that was not given is None."""
    from medcode_spark.coders.recipes import load_recipe, parse_overrides

    return load_recipe(recipe, parse_overrides(overrides or ()) | {key: value for key, value in flags.items() if value})


def session(*, download: bool = True) -> "SparkSession":
    from medcode_spark.lakehouse.session import get_session

    return get_session(download=download)
