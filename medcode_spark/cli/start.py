"""Commands for a new installation."""

from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import JsonOption, LakehouseOption, chosen_lakehouse, session
from medcode_spark.cli.output import print_json


def demo(lakehouse: LakehouseOption = None, as_json: JsonOption = False) -> None:
    """Run the whole job on a synthetic hospital, by default in ./medcode-demo."""
    from medcode_spark.pipelines.demo import demo

    (print_json if as_json else reports.show_demo)(demo(session(), chosen_lakehouse(lakehouse or "medcode-demo")))


def setup(
    books: Annotated[bool, typer.Option(help="Download CMS's code books as well.")] = True,
    books_url: Annotated[str | None, typer.Option(help="The address of a mirror that holds CMS's zips.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check Java, and fetch Delta's JARs and CMS's code books. After that no command needs a network."""
    from medcode_spark.pipelines.setup import setup

    installed = setup(books=books, books_url=books_url)
    if as_json:
        print_json(installed)
    else:
        print(",".join(installed.jars))


def build_horovod(
    cuda: Annotated[bool, typer.Option("--cuda", help="Build with CUDA and NCCL.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compile and install Horovod for this torch. The wheel is cached."""
    from medcode_spark.training.cluster.horovod_build import build_horovod

    wheel = str(build_horovod(cuda=cuda))
    if as_json:
        print_json({"wheel": wheel})
    else:
        print(f"Installed {wheel}")
