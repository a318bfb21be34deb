"""The model folder."""

import json
import os
import pathlib
import shutil

import pytest

import matinee
from matinee import MatineeError


@pytest.fixture
def saved(data, tmp_path):
    matinee.train(data, "ease").save(tmp_path / "model")
    return tmp_path / "model"


def test_it_holds_only_plain_formats(saved):
    assert {path.suffix for path in saved.iterdir()} == {".json", ".safetensors", ".parquet", ".lock"}


def test_a_save_replaces_the_model_and_keeps_other_files(saved, data):
    (saved / "notes.txt").write_text("mine")
    count = len(list(saved.iterdir()))
    matinee.train(data, "popular").save(saved)
    assert matinee.load(saved).model.name == "popular"
    assert len(list(saved.iterdir())) == count
    assert (saved / "notes.txt").read_text() == "mine"


def test_a_kill_at_any_step_of_a_save_leaves_a_whole_model(saved, data, tmp_path, monkeypatch):
    """The folder is copied as a kill would leave it, before every call that changes it."""
    states = []

    def watched(call):
        def wrapper(*arguments, **keywords):
            states.append(shutil.copytree(saved, tmp_path / str(len(states))))
            return call(*arguments, **keywords)

        return wrapper

    with monkeypatch.context() as patch:
        for owner, name in ((os, "fsync"), (pathlib.Path, "replace"), (pathlib.Path, "unlink")):
            patch.setattr(owner, name, watched(getattr(owner, name)))
        matinee.train(data, "popular").save(saved)
    names = [matinee.load(state).model.name for state in states]
    assert names == sorted(names)
    assert set(names) == {"ease", "popular"}


def test_another_folder_or_a_file_is_never_overwritten(auto, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my app"}')
    with pytest.raises(MatineeError, match="not a model folder"):
        auto.save(tmp_path)
    with pytest.raises(MatineeError, match="is a file"):
        auto.save(tmp_path / "manifest.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"name": "my app"}']


@pytest.mark.parametrize("part", ["arrays*", "items*", "users*", "manifest*"])
@pytest.mark.parametrize("harm", ["cut", "flip", "delete"])
def test_damage_gets_a_clear_error(saved, part, harm):
    path = next(saved.glob(part))
    raw = bytearray(path.read_bytes())
    raw[len(raw) // 2] ^= 1
    path.unlink()
    if harm != "delete":
        path.write_bytes(raw[:50] if harm == "cut" else raw)
    with pytest.raises(MatineeError, match=r"damaged|not a model folder"):
        matinee.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    manifest = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps({**manifest, "version": 99}))
    with pytest.raises(MatineeError, match="Upgrade Matinee"):
        matinee.load(saved)
