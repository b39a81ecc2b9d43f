"""Commands for a new installation."""

from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import JsonOption, LakehouseOption, chosen_lakehouse, session
from medcode_spark.cli.output import print_json
from medcode_spark.codes.reference import find_books, reference_folder
from medcode_spark.progress import log


def demo(lakehouse: LakehouseOption = None, as_json: JsonOption = False) -> None:
    """Run the whole job on a synthetic hospital, by default in ./medcode-demo."""
    from medcode_spark.pipelines.demo import demo

    (print_json if as_json else reports.show_demo)(demo(session(), chosen_lakehouse(lakehouse or "medcode-demo")))


def setup(
    books: Annotated[bool, typer.Option(help="Say whether CMS's code books are there.")] = True,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check Java and fetch Delta's JARs, after which no command needs a network."""
    from medcode_spark.lakehouse.jars import delta_jars, require_java

    require_java()
    jars = [str(jar) for jar in delta_jars(download=True)]
    if books and not find_books(folder := reference_folder()):
        log.info("CMS's code books are not in %s", folder)
    if as_json:
        print_json({"jars": jars})
    else:
        print(",".join(jars))


def build_horovod(
    cuda: Annotated[bool, typer.Option("--cuda", help="Build with CUDA and NCCL.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compile and install Horovod for this torch. The wheel is cached."""
    from medcode_spark.cluster.horovod_build import build_horovod

    wheel = str(build_horovod(cuda=cuda))
    if as_json:
        print_json({"wheel": wheel})
    else:
        print(f"Installed {wheel}")
