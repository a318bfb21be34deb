"""The commands, as a user types them."""

import json
import subprocess
import sys

import polars as pl
import pytest

import matinee
from matinee.pipeline.registry import MODELS
from tests import worlds


@pytest.fixture(scope="module")
def folder(auto, tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    auto.save(path)
    return path


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worlds.clubs().write_csv("log.csv")
    worlds.films().write_csv("films.csv")
    return tmp_path


def test_train_then_recommend(cli, files):
    printed = cli("train", "log.csv", "--items", "films.csv", "--out", "model").out
    assert all(words in printed for words in ("240 users", "best single source", "popular"))
    assert "Because you liked Film" in cli("recommend", "model", "--like", "Film 3", "film 4").out


def test_settings_come_from_a_file_and_from_flags(cli, files):
    (files / "als.toml").write_text('model = "als"\nfactors = 8\niterations = 2\n')
    cli("train", "log.csv", "--model", "als.toml", "--set", "iterations=3", "--seed", 4, "--out", "model")
    assert dict(matinee.load("model").model) == dict(matinee.models.ALS(factors=8, iterations=3, seed=4))


def test_json_is_the_librarys_list(cli, folder, auto):
    rows = json.loads(cli("recommend", folder, "--user", 7, "-n", 4, "--json").out)
    assert [row["item"] for row in rows] == auto.recommend(7, 4)["item"].to_list()
    assert {"user", "item", "rank", "score", "title", "match", "reason"} <= rows[0].keys()


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson)]
)
def test_lists_for_all_go_to_a_file(cli, folder, auto, files, suffix, read):
    cli("recommend", folder, "--all", "-n", 3, "--out", f"picks.{suffix}")
    assert read(f"picks.{suffix}")["item"].cast(str).equals(auto.recommend(users=auto.users, n=3)["item"])
    cli("similar", folder, "--all", "-n", 2, "--out", f"similar.{suffix}")
    assert read(f"similar.{suffix}").height == 160


def test_visits_are_answered_as_of_their_moment(cli, files):
    (files / "days.csv").write_text("user,item,date\na,old,2020-01-01\nb,new,2021-01-01\nc,new,2021-01-01\n")
    (files / "visits.csv").write_text("user,timestamp\nearly,2020-06-01\nlate,\n")
    cli("train", "days.csv", "--model", "trending", "--out", "model")
    rows = json.loads(cli("recommend", "model", "--visits", "visits.csv", "-n", 1, "--json").out)
    assert [(row["user"], row["item"]) for row in rows] == [("early", "old"), ("late", "new")]


def test_a_written_csv_runs_no_formula_and_its_ids_still_join(cli, files):
    (files / "odd.csv").write_text('user,item,title\n-1,-5,"=HYPERLINK(""x"")"\n+2,@7,+1 Film\n')
    cli("train", "odd.csv", "--model", "popular", "--out", "model")
    cli("recommend", "model", "--all", "--reasons", "--out", "picks.csv")
    rows = pl.read_csv("picks.csv", infer_schema=False)["user", "item", "title"].rows()
    assert sorted(rows) == [("+2", "-5", '\'=HYPERLINK("x")'), ("-1", "@7", "'+1 Film")]


def test_titles_are_not_markup_or_terminal_codes(cli, files):
    (files / "odd.csv").write_text("user,item,title\n1,1,[bold]Hi[/nope] \x1b[2J\n")
    cli("train", "odd.csv", "--model", "popular", "--out", "model")
    printed = cli("recommend", "model").out
    assert "[bold]Hi[/nope]" in printed
    assert "\x1b" not in printed


def test_predict(cli, folder, auto, files):
    (files / "pairs.csv").write_text("Movie ID;User ID\n3;4\n30;nobody\n")
    rows = json.loads(cli("predict", folder, "pairs.csv", "--json").out)
    assert [row["rating"] for row in rows] == pytest.approx(auto.predict([(4, 3), ("nobody", 30)])["rating"].to_list())
    cli("predict", folder, "--all", "--keep-known", "--out", "all.parquet")
    assert pl.read_parquet("all.parquet").height == 240 * 80
    assert "Film 7 " in cli("predict", folder, "--like", 1, 2, "--item", "Film 7", 50).out


def test_preferences(cli, folder):
    assert cli("preferences", folder, "--user", 2).out.splitlines()[2].split()[-1] in f"horror {worlds.WORDS['Horror']}"


def test_inspect(cli, files):
    (files / "twice.csv").write_text("user,item,rating\na,1,2\na,1,5\nb,999,4\n")
    found = json.loads(cli("inspect", "twice.csv", "--items", "films.csv", "--json").out)
    assert [found[key] for key in ("events", "users", "items", "repeats", "liked")] == [3, 2, 81, 1, 2]
    assert found["items_missing_from_catalogue"] == 1
    assert "the later rating stands" in cli("inspect", "twice.csv").out


def test_models_lists_every_model_and_its_settings(cli):
    assert [model["name"] for model in json.loads(cli("models", "--json").out)] == list(MODELS)
    assert "factors" in cli("models", "als").out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train missing.csv --out m", "missing.csv does not exist"),
        ("train log.csv --out . --model popular", "not a model folder"),
        ("train log.csv --out m --model nope", "The models are"),
        ("train log.csv --out m --set nope", "KEY=VALUE"),
        ("train log.csv --out m --model als --set factors=many", "factors=many"),
        ("train log.csv --out m --encoding klingon", "klingon"),
        ("recommend nowhere", "matinee train"),
        ("recommend MODEL --like Zardoz", "No item has the id or title 'Zardoz'"),
        ("recommend MODEL --user 1 --all", "not several"),
        ("recommend MODEL -n 0", "from 1 up"),
        ("recommend MODEL --all --out picks.doc", ".parquet"),
        ("predict MODEL", "Give a file of pairs"),
        ("recommend MODEL --taste Horor=5", "Did you mean 'horror'"),
        ("recommend MODEL --taste Horror=9", "from 0 (never) to 5"),
        ("train log.csv --out m --model sgd --feedback events", "sgd needs ratings"),
        ("train log.csv --out m --model ratings --set models=sgd,ease", "ease predicts no stars"),
        ("similar MODEL", "Name one item"),
    ],
)
def test_a_mistake_gets_one_message(cli, files, folder, command, words):
    message = cli(*command.replace("MODEL", str(folder)).split(), status=2).err
    assert words in message
    assert message.count("\n") == 1


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "matinee", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_commands_import_only_what_they_need(folder):
    assert not imported_by("--help") & {"numpy", "polars", "numba"}
    assert not imported_by("recommend", folder, "--user", 1) & {"lightgbm", "sklearn", "jax"}


def test_the_demo_shows_picks_with_reasons(cli):
    known, newcomer = cli("demo", "--no-serve").out.split("For a newcomer")
    assert "100,004 events" in known
    assert "Because you liked" in known
    assert "Because you liked" in newcomer


def test_update_changes_a_saved_model_wholly_or_not_at_all(cli, auto, tmp_path):
    auto.save(folder := tmp_path / "model")
    (tmp_path / "events.csv").write_text("user,item,rating\nann,41,5\nann,42,5\n")
    (tmp_path / "new.csv").write_text("item,title,genres\nn1,Nova (2026),Horror\n")
    files = ("--events", tmp_path / "events.csv", "--items", tmp_path / "new.csv")
    assert "No item has" in cli("update", folder, *files, "--withdraw", "Zardoz", status=2).err
    assert len(matinee.load(folder).items) == 80
    assert "Did you mean Nova" in cli("update", folder, *files, "--withdraw", "Novas", status=2).err
    printed = cli("update", folder, *files, "--withdraw", 43, 44, "--forget", 7).out
    assert all(words in " ".join(printed.split()) for words in ("events.csv: 2", "Withdrawn: Film 43", "Forgotten: 7"))
    model = matinee.load(folder)
    assert {worlds.genre_of(item) for item in model.recommend("ann", 3, exclude="n1")["item"]} == {2}
    assert {"41", "42", "43", "44", "n1"} & set(model.recommend("ann", 100)["item"]) == {"n1"}
    assert model.recommend(7)["newcomer"].all()


def test_out_never_replaces_what_the_command_reads(cli, folder, files):
    before = (files / "log.csv").read_bytes()
    for command in (("audit", "log.csv"), ("predict", folder, "log.csv"), ("recommend", folder, "--visits", "log.csv")):
        assert "would overwrite" in cli(*command, "--out", files / "log.csv", status=2).err
    assert (files / "log.csv").read_bytes() == before
