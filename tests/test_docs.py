"""The examples in the README and the manual run as they are written."""

import json
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest

from matinee.pipeline.registry import MODELS, make_model
from tests import servers, worlds

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids, titles = (
        pl.col("item").replace({5: 1214}),
        {"Film 5 (1955)": "Alien (1979)", "Film 6 (1956)": "Blade Runner (1982)"},
    )
    worlds.clubs().with_columns(ids).rename({"user": "userId", "item": "movieId"}).write_csv("ratings.csv")
    films = worlds.films().with_columns(
        ids, pl.col("title").replace(titles).str.replace("(1950)", "(1995)", literal=True)
    )
    films.rename({"item": "movieId"}).write_csv("movies.csv")


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/migrating.md"])
def test_the_examples_run(page, own_files, cli, capsys):
    names, client = {}, None
    with ExitStack() as running:
        for language, code in blocks(ROOT / page):
            if language == "python":
                exec(code, names)
                assert "rank" in capsys.readouterr().out or "predict" in code
                continue
            for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
                if program == "curl":
                    path, body = arguments[0].removeprefix("localhost:8000/"), arguments[2:]
                    answer = client.post(path, json=json.loads(body[0])) if body else client.get(path)
                    assert answer.is_success and (body or len(answer.json()["items"]) == 10)
                elif arguments[0] == "serve":
                    client = running.enter_context(servers.serving(*arguments[1:]))[1]
                elif program == "matinee":
                    assert cli(*arguments).out or Path(arguments[-1]).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_config_files_are_sound(page, tmp_path):
    for target, heading in re.findall(r"\]\(([\w./]+)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        text = (page.parent / target).read_text(encoding="utf-8", errors="ignore")
        assert not heading or f"# {heading.replace('-', ' ')}\n" in text.lower()
    for language, code in blocks(page):
        if language == "toml":
            (tmp_path / "model.toml").write_text(code)
            assert f'model = "{make_model(tmp_path / "model.toml").name}"' in code


def test_every_model_is_in_the_manual():
    text = (ROOT / "docs/models.md").read_text(encoding="utf-8")
    assert [name for name in MODELS if f"`{name}`" not in text] == []
