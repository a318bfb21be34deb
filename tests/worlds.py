"""Small made-up logs whose right answers are known."""

import numpy as np
import polars as pl

import matinee

GENRES = ("Western", "Musical", "Horror", "Noir")
PER_GENRE = 20
START = 1_600_000_000
WORDS = {
    "Western": "sheriff saloon cattle desert outlaw frontier",
    "Musical": "chorus dance stage melody singer orchestra",
    "Horror": "ghost cellar scream curse midnight grave",
    "Noir": "detective alibi smoke blackmail rain informer",
}


def genre_of(item):
    return int(item) // PER_GENRE


def taste_of(user):
    return int(user) % len(GENRES)


def clubs(users=240, seed=0):
    """Each user likes a run of films of one genre, in their order, and dislikes a few of the other genres."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        own = taste_of(user) * PER_GENRE
        liked = own + (rng.integers(PER_GENRE) + np.arange(rng.integers(8, 13))) % PER_GENRE
        disliked = (own + PER_GENRE + rng.choice(3 * PER_GENRE, 4, replace=False)) % (4 * PER_GENRE)
        events = [(item, rng.integers(1, 3)) for item in disliked] + [(item, rng.integers(4, 6)) for item in liked]
        joined = START + int(rng.integers(100)) * 86_400
        rows += [(user, int(item), int(stars), joined + 600 * step) for step, (item, stars) in enumerate(events)]
    return pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")


def films():
    rng = np.random.default_rng(1)
    genres = [GENRES[genre_of(item)] for item in range(len(GENRES) * PER_GENRE)]
    return pl.DataFrame(
        {
            "item": range(len(genres)),
            "title": [f"Film {item} ({1950 + item % 7})" for item in range(len(genres))],
            "genres": genres,
            "plot": [" ".join(rng.choice(WORDS[genre].split(), 12)) for genre in genres],
        }
    )


def members(users=240):
    return pl.DataFrame({"user": range(users), "club": [GENRES[taste_of(user)] for user in range(users)]})


def log(text, **options):
    """A data set from lines of CSV, written with spaces between the lines."""
    header, *rows = (line.split(",") for line in text.split())
    return matinee.read(pl.DataFrame(rows, header, orient="row"), **options)


def scores(model, **request):
    picks = model.recommend(n=1000, **request)
    return dict(zip(picks["item"], picks["score"], strict=True))


def random_ratings(users=40, items=30, density=0.3, seed=0):
    """A dense table of stars with 0 for none, and the same as a data set. Ids are row and column numbers."""
    rng = np.random.default_rng(seed)
    table = rng.integers(1, 6, (users, items)) * (rng.random((users, items)) < density)
    table[np.arange(users), np.arange(users) % items] = 5
    table[np.arange(items) % users, np.arange(items)] = 4
    rows, columns = table.nonzero()
    return table.astype(float), matinee.read(pl.DataFrame({"user": rows, "item": columns, "rating": table[table > 0]}))


def table_of(model, data):
    """A fitted model's scores for every trained user, with 0 for no opinion."""
    return np.nan_to_num(model.score(data.queries(np.arange(len(data.users), dtype=np.int32))))
