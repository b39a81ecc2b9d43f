"""The notebooks and the bundle, as far as they can run without a Databricks workspace."""

import re
import runpy
import tomllib

import matplotlib.pyplot as plt
import pytest
import typer
import yaml
from databricks.sdk.service.jobs import JobSettings

from medcode_spark.cli.main import app
from medcode_spark.settings import read_definition
from medcode_spark.sources.table import TableMapping
from tests.support.lakehouse import REPOSITORY, rows


def test_the_bundles_jobs_fit_the_jobs_api_and_the_command_line():
    text = (REPOSITORY / "databricks.yml").read_text()
    bundle, project = yaml.safe_load(text), tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert set(re.findall(r"\$\{var\.(\w+)}", text)) == bundle["variables"].keys()
    for job in bundle["resources"]["jobs"].values():
        assert JobSettings.from_dict(job).as_dict() == job  # it drops a key that the API lacks
        for task in (task["python_wheel_task"] for task in job["tasks"]):
            command, words = typer.main.get_command(app), task["parameters"]
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            assert command.make_context("medcode", words).params["lakehouse"] == "${var.lakehouse}"
            assert task["entry_point"] in project["scripts"]


@pytest.mark.parametrize("launcher", sorted(REPOSITORY.glob("jobs/run_*.py")), ids=lambda file: file.stem)
def test_a_launcher_runs_its_command(launcher, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [launcher.name, "--help"])
    runpy.run_path(str(launcher), run_name="__main__")
    assert f"Usage: medcode {launcher.stem.removeprefix('run_')} " in capsys.readouterr().out


def test_the_example_mapping_is_valid():
    mapping, _ = read_definition(TableMapping, REPOSITORY / "conf/mapping.yaml", "mapping")
    assert mapping.billed_codes[0].systems == ["ICD10CM", "ICD10PCS"]


@pytest.mark.slow
def test_each_notebook_runs_and_plots(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    for notebook in sorted(REPOSITORY.glob("notebooks/*.py")):
        assert notebook.read_text().startswith("# Databricks notebook source\n")
        runpy.run_path(str(notebook))
        assert plt.gca().patches
        plt.savefig(f"{notebook.stem}.png", bbox_inches="tight")
        plt.close("all")
    assert rows(spark, "./medcode-notebooks", "SELECT code, decision FROM reviewed_codes") == [("428.0", "accept")]
