import re

import pytest
import typer

from medcode_spark.cli.main import app
from tests.support.lakehouse import REPOSITORY, rows

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_links_exist(page):
    text = page.read_text()
    for line in re.findall(r"(?:^|`)medcode ([^`#\n]+)", text, re.MULTILINE):
        command, words = typer.main.get_command(app), iter(line.split())
        while hasattr(command, "commands"):
            command = command.commands[next(words)]
        assert set(re.findall(r"--[a-z-]+", line)) <= {
            name for option in command.params for name in option.opts + option.secondary_opts
        }
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = (page.parent / target if target else page).read_text(errors="replace")
        assert not heading or f"# {heading.replace('-', ' ')}\n" in re.sub(r"['`,]", "", linked.lower()).replace(
            "-", " "
        )


@pytest.mark.slow
def test_the_notebook_example_of_review_runs(spark, coded, monkeypatch):
    monkeypatch.chdir(coded.parent)
    coded.rename("medcode-demo")
    exec(*examples("review.md", "python"), {})
    assert rows(spark, "medcode-demo", "SELECT decision FROM reviewed_codes") == [("accept",)]


@pytest.mark.slow
def test_the_python_and_sql_examples_run(spark, hospital, lakehouse, monkeypatch, capsys):
    monkeypatch.chdir(lakehouse.parent)
    lakehouse.rename("lakehouse")
    (lakehouse.parent / "mimic-iii").symlink_to(hospital)
    (lakehouse.parent / "note.txt").write_text("Treated for atrial fibrillation.")
    exec(*examples("coding.md", "python"), {})
    assert "\n500\n" in capsys.readouterr().out
    assert any(words for *_, words in rows(spark, "lakehouse", *examples("coding.md", "sql")))
    assert len(rows(spark, "lakehouse", *examples("tables.md", "sql"))) == 500
