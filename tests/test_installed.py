import os
import re
import sys

import pytest

from tests.support.installation import bare_environment, build_wheel, copy_sources
from tests.support.lakehouse import REPOSITORY, run


def from_git(folder):
    copy_sources(folder)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m sources"):
        run("git", *command.split(), cwd=folder)
    return f"git+file://{folder}"


@pytest.mark.spark
@pytest.mark.parametrize("package", [build_wheel, pytest.param(from_git, marks=pytest.mark.slow)])
def test_the_demo_runs_outside_the_checkout_and_so_do_the_commands_that_it_offers(tmp_path, package):
    python = bare_environment(tmp_path / "environment")
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, package(tmp_path / "package"), cwd=tmp_path)
    environment = os.environ | {"MEDCODE_JARS": f"{sys.prefix}/share/medcode-spark"}
    environment["PATH"] = f"{python.parent}:{environment['PATH']}"
    environment.pop("PYSPARK_PYTHON", None)

    demo = run("medcode", "demo", cwd=tmp_path, env=environment)
    assert "SYNTHETIC" in demo.stdout
    assert 0.5 < float(re.search(r"micro_f1 +([\d.]+)", demo.stdout)[1]) < 0.9
    assert re.search(r"code +description +score +billed +evidence", demo.stdout)
    assert re.search(r"(?s)heart-failure-without-diabetes/1: [1-9].*medcode review", demo.stdout)
    assert all(re.match(r"\[ ?\d+:\d\d\] ", line) for line in demo.stderr.splitlines())
    offered = run("bash", "-ec", demo.stdout.partition("Try next:")[2], cwd=tmp_path, env=environment).stdout
    assert "encounter_id,code,description,score" in offered
    assert re.search(r"\n 1 +ICD9CM +428\.0 ", offered)
    assert re.search(r"1,500 +0 +1,500", offered)
    if package is from_git:
        (tmp_path / "conf").symlink_to(REPOSITORY / "conf")
        steps = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/walkthrough.md").read_text(), re.DOTALL)
        walked = run("bash", "-eo", "pipefail", "-c", "".join(steps), cwd=tmp_path, env=environment).stdout
        assert re.search(r"(?s)without-diabetes/2: [1-9].*predicted at.*\n428\.0,accept,.*COHORT", walked)
