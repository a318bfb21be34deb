"""Folders and stores that a release wrote must open in every later one.

`python -m tests.test_released` writes the sample for a new format version. An existing sample is never written again.
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import matinee
from matinee.models.neural.base import Network
from matinee.pipeline.registry import MODELS
from matinee.recommender.folder import VERSION
from matinee.service.app import create_app
from matinee.service.store import SCHEMA_VERSION
from tests import worlds

SAMPLES = Path(__file__).with_name("released")
CURRENT = SAMPLES / f"folder-{VERSION}-store-{SCHEMA_VERSION}.zip"


def scores(folder):
    """Every kind of model is a part of the sample."""
    model = matinee.load(folder)
    parts = {name: matinee.Recommender(model.data, part) for name, part in model.model.parts.items()}
    return {name: part.recommend(3, 3)["score"].to_list() for name, part in parts.items()}


def served(folder):
    with TestClient(create_app(folder), base_url="http://localhost") as client:
        page = client.get("v1/users/ann/recommendations?n=100").json()
        return [client.get("v1/users/ann/events").json(), sorted(card["item"] for card in page["items"])]


def test_the_current_formats_have_a_sample():
    assert CURRENT.exists()


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.zip")), ids=lambda path: path.stem)
def test_a_released_folder_and_store_open_whole(sample, tmp_path):
    shutil.unpack_archive(sample, tmp_path)
    expected, found = json.loads((tmp_path / "expected.json").read_text()), scores(tmp_path)
    for name, values in expected["scores"].items():
        assert found[name] == pytest.approx(values, rel=1e-3, abs=1e-3), name
    assert served(tmp_path) == expected["served"]


def write_sample(folder):
    small = [model(factors=4, epochs=1) if issubclass(model, Network) else model() for model in MODELS.values()]
    small = [model.using(user_layers=8, item_layers=8) if hasattr(model, "user_layers") else model for model in small]
    data = matinee.read(worlds.clubs(60), items=worlds.films(), users=worlds.members(60))
    model = matinee.train(
        data, matinee.Mixed(models=[each for each in small if each.name != "mixed"]), rules={"exclude": 9}
    )
    model.add_items([{"item": "new", "genres": "Noir"}])
    model.add_events([{"user": "ann", "item": 1, "rating": 5}])
    model.add_users([{"user": "ann", "club": "Noir"}])
    model.withdraw(2)
    model.forget(4)
    model.save(folder)
    with TestClient(create_app(folder), base_url="http://localhost") as client:
        client.post("v1/events", json=[{"user": "ann", "item": 5, "rating": 4, "id": "a"}])
        client.put("v1/items/newer", json={"genres": ["Horror"]})
        client.delete("v1/items/6")
    (folder / "expected.json").write_text(json.dumps({"scores": scores(folder), "served": served(folder)}))
    shutil.make_archive(CURRENT.with_suffix(""), "zip", folder)


if __name__ == "__main__" and not CURRENT.exists():
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(Path(scratch))
