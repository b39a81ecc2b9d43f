"""Gathers the commands, and turns any failure into one line."""

import io
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError

import typer

from medcode_spark.cli import data, experiments, exports, models, operations, research, start, suggest, task
from medcode_spark.cli.output import one_line
from medcode_spark.errors import MedcodeError, describe
from medcode_spark.progress import log

app = typer.Typer(help="Automatic ICD coding on Spark and Delta Lake.", add_completion=False, rich_markup_mode=None)
app.add_typer(data.ingest, name="ingest")
app.add_typer(exports.export, name="export")
for _command in (
    start.demo,
    data.synth,
    models.embed,
    models.train,
    models.evaluate,
    experiments.tune,
    experiments.ablate,
    experiments.reproduce,
    operations.code,
    operations.runs,
    operations.promote,
    operations.split,
    operations.erase,
    suggest.suggest,
    research.cohort,
    research.review,
    task.score,
    data.sql,
    start.setup,
    start.build_horovod,
):
    app.command()(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Returns on success, because a Databricks wheel task counts even `sys.exit(0)` as a failure."""
    given = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a scheduler's locale is often ASCII, and notes are not
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with _progress_lines(), _clean_up_on_terminate():
            status = typer.main.get_command(app).main(given, "medcode", standalone_mode=False)
    except Exception as error:
        if os.environ.get("MEDCODE_DEBUG"):
            raise
        print(f"Error: {one_line(_explain(error))}", file=sys.stderr)
        status = getattr(error, "exit_code", 1)
    if status:
        sys.exit(status)


def _explain(error: Exception) -> str:
    if hasattr(error, "format_message"):  # a mistake in the arguments
        return f"{error.format_message()} See `medcode COMMAND --help`."
    if isinstance(error, ModuleNotFoundError | PackageNotFoundError) and error.name in ("pyspark", "delta-spark"):
        return 'Spark and Delta are not installed. Install the `spark` extra: pip install ".[spark]" in a clone.'
    if isinstance(error, MedcodeError) or (isinstance(error, OSError) and error.strerror):
        return describe(error)
    return f"{describe(error)}. Set MEDCODE_DEBUG=1 for the details, which may quote note text."


@contextmanager
def _progress_lines() -> Iterator[None]:
    started = time.time()

    class Elapsed(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            minutes, seconds = divmod(int(record.created - started), 60)
            return f"[{minutes:2}:{seconds:02}] {one_line(record.getMessage())}"

    handler = logging.StreamHandler()
    handler.setFormatter(Elapsed())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def _clean_up_on_terminate() -> Iterator[None]:
    """A scheduler's SIGTERM unwinds the job, so that its scratch files with note text are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
