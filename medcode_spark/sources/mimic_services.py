"""The `services` table, which MIMIC-III and MIMIC-IV lay out alike."""

from datetime import datetime

from medcode_spark.sources.formats.cells import Cells, RowParser
from medcode_spark.sources.formats.tables import FileOptions
from medcode_spark.sources.inputs import values_in_files
from medcode_spark.sources.table import find_table
from medcode_spark.storage import Location


def discharging_services(folders: list[Location]) -> dict[str, str]:
    """The last service of each admission. It is empty if the export has no such table."""

    def convert(cells: Cells) -> tuple[datetime, str, str]:
        return cells.time("transfertime") or datetime.min, cells.id("hadm_id"), cells.text("curr_service") or ""

    if not (path := find_table(folders, "services")):
        return {}
    parser = RowParser(("hadm_id", "transfertime", "curr_service"), convert)
    transfers = sorted(values_in_files(Location.of(path), parser, FileOptions()))
    return {admission: service for _, admission, service in transfers if service}
