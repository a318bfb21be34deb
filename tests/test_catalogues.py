"""Catalogues, typed titles and personal exports."""

import polars as pl
import pytest

import matinee
from matinee import MatineeError
from tests import worlds

TITLES = [
    "Matrix, The (1999)",
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "Hamlet (1948)",
    "Hamlet (1996)",
    "Toy Story (1995)",
    "Toy Story 2 (1999)",
    "Dark (2017)",
]


def catalogue(tmp_path, *texts):
    paths = [tmp_path / f"{at}.csv" for at in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return worlds.log("user,item a,1 a,2", items=paths).catalogue.to_dict(as_series=False)


@pytest.mark.parametrize("cell", ["Drama|Film Noir", '"Drama, Film Noir"', '"[""Drama"", ""Film Noir""]"'])
def test_lists(tmp_path, cell):
    assert catalogue(tmp_path, f"id,genres\n1,{cell}\n2,N/A\n")["genres"] == [["Drama", "Film Noir"], None]


def test_each_column_gets_its_type_and_files_join(tmp_path):
    first = "Movie ID,Title,Minutes,Poster,Drama,War\n1,Ran (1985),162,https://example.org/1.jpg,1,1\n2,Up,N/A,,0,1\n"
    second = 'item,plot\n2,"An old man, and a boy,\nfly away."\n'
    assert catalogue(tmp_path, first, second) == {
        "title": ["Ran (1985)", "Up"],
        "year": [1985, None],
        "minutes": [162, None],
        "image": ["https://example.org/1.jpg", None],
        "genres": [["Drama", "War"], ["War"]],
        "plot": [None, "An old man, and a boy,\nfly away."],
    }


def test_a_catalogue_of_other_ids_is_refused(tmp_path):
    with pytest.raises(MatineeError, match="none of its ids"):
        catalogue(tmp_path, "id,title\n01,Ran\n")


@pytest.fixture(scope="module")
def model():
    items = pl.DataFrame({"item": range(7), "title": TITLES, "imdbId": [f"{133093 + at:07}" for at in range(7)]})
    return matinee.train(worlds.log("user,item,rating a,0,5 b,1,1", items=items), "popular")


@pytest.mark.parametrize(
    ("typed", "item"),
    [
        ("the matrix", "0"),
        ("MATRIX", "0"),
        ("The Matirx", "0"),
        ("Amélie", "1"),
        ("Le fabuleux destin d'Amelie Poulain", "1"),
        ("hamlet 1996", "3"),
        ("toy story", "4"),
        ("Toy Story II", "5"),
    ],
)
def test_typed_titles(model, typed, item):
    assert model.similar(typed)["seed"][0] == item


@pytest.mark.parametrize(("typed", "words"), [("Hamlet", r"1948.*1996"), ("Toy Story 3", "No item"), ("99", "No item")])
def test_a_doubtful_title_is_not_guessed(model, typed, words):
    with pytest.raises(MatineeError, match=words):
        model.similar(typed)


@pytest.mark.parametrize(
    ("text", "expected", "unmatched"),
    [
        (
            "Date,Name,Year,Letterboxd URI,Rating\n2024-01-02,The Matrix,1999,u,4.5\n2024-01-03,Hamlet,1996,u,2\n"
            "2024-01-04,Hamlet,2000,u,5\n",
            {0: 4.5, 3: 2},
            ("Hamlet (2000)",),
        ),
        (
            "Const,Your Rating,Date Rated,Title,IMDb Rating,Year\ntt0133094,4,2024-01-02,Die fabelhafte Welt,8.3,2001\n"
            "tt9999999,9,2024-01-02,Toy Story,5,1995\n",
            {1: 2},
            ("Toy Story (1995)",),
        ),
        (
            'Title,Date\n"Dark: Season 1: Secrets",2/1/24\nHamlet,1/3/24\nToy Story 2,1/2/24\n',
            {6: 5, 5: 5},
            ("Hamlet",),
        ),
    ],
    ids=["letterboxd", "imdb", "netflix"],
)
def test_personal_exports(model, tmp_path, text, expected, unmatched):
    (tmp_path / "export.csv").write_text(text)
    history = model.read_history(tmp_path / "export.csv")
    assert dict(zip(history.items, history.values, strict=True)) == expected
    assert history.unmatched == unmatched
    assert not set(model.recommend(history=tmp_path / "export.csv")["item"].cast(int)) & set(expected)
