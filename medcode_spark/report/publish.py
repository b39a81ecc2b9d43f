"""Writes the report of some evaluations, and logs them to MLflow."""

import hashlib
from collections.abc import Sequence

from medcode_spark.coders.mvc.ablations import ablation_between, unregularised_twin
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.assessment import Assessment
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.registry.lookup import has_registry, open_registry
from medcode_spark.report.page import Contrast, Report, ReportTable, render
from medcode_spark.storage import Location, PathLike


def report_file(report: PathLike | None) -> Location | None:
    """Checked before the work starts. A mistyped name must not replace a user's data."""
    file = None if report is None else Location.of(report)
    if file and (file.is_folder() or not file.name.lower().endswith((".html", ".htm"))):
        raise MedcodeError(f"{file} cannot hold the report. Give a file name that ends in .html.")
    return file


def publish(
    place: Lakehouse, assessed: Sequence[Assessment], file: Location | None, tables: Sequence[ReportTable] = ()
) -> str:
    """Writes the report, logs it to MLflow if there is a store, and returns its path."""
    results, first = [one.evaluation for one in assessed], assessed[0]
    split, recipes = first.evaluation.split, [one.manifest.recipe for one in assessed]
    ablations = ((ablation_between(recipes[0], recipe), one) for recipe, one in zip(recipes, assessed, strict=True))
    twins = ((unregularised_twin(recipe, recipes), one) for recipe, one in zip(recipes, assessed, strict=True))
    report = Report(
        split=split,
        synthetic=any(result.synthetic for result in results),
        cards=[one.card for one in assessed],
        tops=[result.top for result in results],
        caveats=[result.caveat for result in results],
        ablations=[Contrast(part, first.card, one.card) for part, one in ablations if part],
        regulariser=[Contrast(one.card.name, one.card, assessed[twin].card) for twin, one in twins if twin is not None],
        tables=tables,
    )
    identity = repr([(one.manifest.digest, one.evaluation.top) for one in assessed])
    file = file or place.files / "reports" / f"{hashlib.sha256(f'{identity}{split}'.encode()).hexdigest()[:12]}.html"
    file.write_bytes((page := render(report)).encode())
    if has_registry(place):
        registry = open_registry(place)
        run_id = registry.start_run(
            f"evaluate {first.evaluation.model}",
            {"split": split, "synthetic": report.synthetic}
            | {f"model.{number}": result.model for number, result in enumerate(results, 1)},
        )
        for number, result in enumerate(results, 1):
            prefix = f"model.{number}." if len(results) > 1 else ""
            registry.log_metrics(run_id, {prefix + name: value for name, value in result.metrics.items()})
        registry.log_page(run_id, "report.html", page)
        registry.set_status(run_id, "FINISHED")
    return file.uri
