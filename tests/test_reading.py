"""Logs as people save them."""

import gzip
import io
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import matinee
from matinee import MatineeError

ROWS = [("007", "Amélie", 4.5, 1_711_909_800), ("007", "b", 2.0, 1_711_909_860), ("7", "b", 5.0, 1_700_000_040)]
FRAME = pl.DataFrame(ROWS, ["user", "item", "rating", "timestamp"], orient="row")


def rows_of(data):
    events = data.events
    columns = (data.users.names.gather(events.rows), data.items.names.gather(events.items), events.values, events.times)
    return sorted(zip(*(column.to_list() if hasattr(column, "to_list") else column for column in columns), strict=True))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def run(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return matinee.read(path, **options)

    return run


def clock(pattern):
    return lambda seconds: datetime.fromtimestamp(seconds, UTC).strftime(pattern)


TIMES = [
    str,
    lambda seconds: str(seconds * 1000),
    lambda seconds: str(seconds / 86_400 + 25_569),
    *map(clock, ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]),
]
HEADERS = [
    ["user", "item", "rating", "timestamp"],
    ["userId", "movieId", "Rating", "Time"],
    ["User ID", "Game_ID", "STARS", "Date"],
    ["customer_id", "artistID", "rating", "created_at"],
]
ids = st.sampled_from(["007", "7", "NA", "1e3", "é-9", "x1", "9007199254740993001"])
events = st.tuples(ids, ids, st.sampled_from([1, 2.5, 4, 5]), st.integers(17_000_000, 29_000_000).map(lambda m: m * 60))


@given(st.lists(events, max_size=12), st.data())
def test_every_spelling_of_a_table_is_one_dataset(read, more, choose):
    def pick(*options):
        return choose.draw(st.sampled_from(options))

    rows, separator = ROWS + more, pick(",", ";", "\t", "|", "::")
    time, order = pick(*TIMES), choose.draw(st.permutations(range(4)))
    decimal, cell = (
        pick(".", ",") if separator != "," else ".",
        pick("{}", " {} ", '"{}"' if separator != "::" else "{}"),
    )
    table = [pick(*HEADERS), *([u, i, f"{r:g}".replace(".", decimal), time(t)] for u, i, r, t in rows)]
    ending = pick("", separator)
    lines = [separator.join(cell.format(row[at]) for at in order) + ending for row in table]
    lines.insert(choose.draw(st.integers(1, len(lines))), pick("", separator * 3))
    text = pick("\n", "\r\n").join([*pick([], ["Ratings export", ""]), *lines])
    raw = text.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    assert rows_of(read(pick(bytes, gzip.compress)(raw))) == sorted(rows)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("method", ["write_parquet", "write_ndjson", "write_json", "write_excel"])
def test_other_file_formats(read, method):
    assert rows_of(read(written(getattr(FRAME, method)))) == ROWS


def test_frames_and_shards(tmp_path):
    FRAME[:1].write_parquet(tmp_path / "0.parquet")
    FRAME[1:].write_parquet(tmp_path / "1.parquet")
    dated = FRAME.to_pandas().assign(timestamp=lambda frame: pd.to_datetime(frame["timestamp"], unit="s"))
    for source in (FRAME, FRAME.lazy(), FRAME.to_arrow(), dated, tmp_path):
        assert rows_of(matinee.read(source)) == ROWS


def test_float_ids_lose_their_point_but_never_a_digit():
    assert matinee.read(pd.DataFrame({"user": [7.0, 8.0], "item": [1, 2]})).users.names.to_list() == ["7", "8"]
    with pytest.raises(MatineeError, match="Store ids as text"):
        matinee.read(pd.DataFrame({"user": [2.0**60], "item": [1]}))


def test_a_sparse_matrix_and_a_grid(read):
    matrix = scipy.sparse.csr_array(np.array([[0, 5, 4], [2, 0, 0]]))
    expected = [("0", "1", 5, 0), ("0", "2", 4, 0), ("1", "0", 2, 0)]
    assert rows_of(matinee.read(matrix)) == rows_of(read(",0,1,2\n0,?,5,4\n1,2,,\n", grid=True)) == expected


@pytest.mark.parametrize("separator", [",", "\t", "::", " ", "   "])
def test_columns_by_position(read, separator):
    assert rows_of(read("\n".join(separator.join(map(str, row)) for row in ROWS))) == ROWS


@pytest.mark.parametrize("zipped", [False, True])
def test_a_movielens_folder(tmp_path, zipped):
    files = {
        "ratings.dat": "1::1::5::978300760\n2::1::3::978302109\n",
        "movies.dat": "1::Café, Le (1995)::Drama|War\n2::Other (2001)::Drama\n",
        "users.dat": "1::F::1::10::48067\n2::M::56::16::70072\n",
    }
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode("latin-1"))
            archive.write(tmp_path / name, f"ml/{name}")
    data = matinee.read(tmp_path / "ml.zip" if zipped else tmp_path)
    assert data.catalogue["title", "genres", "year"].row(0) == ("Café, Le (1995)", ["Drama", "War"], 1995)
    assert data.people["gender"].to_list() == [["F"], ["M"]]


def test_equal_times_keep_their_file_order_and_repeats_merge(read):
    data = read("user,item,rating,time\na,z,2,50\na,y,3,50\na,x,4,10\na,z,5,50\n")
    assert data.items.names.gather(data.histories.items).to_list() == ["x", "y", "z"]
    assert data.histories.values.tolist() == [4, 3, 5]
    assert read("user,item,plays\na,z,2\na,z,3\n").histories.values.tolist() == [5]


@pytest.mark.parametrize(
    ("column", "values", "kind", "liked"),
    [
        ("rating", "1 3 3.5 5", "ratings", "0011"),
        ("rating", "2 6 7 10", "ratings", "0011"),
        ("rating", "20 65 70 100", "ratings", "0011"),
        ("rating", "-1 1 1 -1", "thumbs", "0110"),
        ("feedback", "Like dislike like LIKE", "thumbs", "1011"),
        ("plays", "1 2 4 5", "amounts", "1111"),
        ("value", "1 1 1 1 2 1 5", "amounts", "1111111"),
        ("hours", "0.5 3 120 1", "amounts", "1111"),
        ("watched", "10% 95% 100% 50%", "amounts", "1111"),
        ("clicked", "0 1 1 0", "events", "11"),
        ("label", "0 1 1 1", "events", "111"),
        ("event", "view cart purchase view", "amounts", "1111"),
    ],
)
def test_kinds_of_feedback(read, column, values, kind, liked):
    data = read(f"user,item,{column}\n" + "".join(f"a,{at},{value}\n" for at, value in enumerate(values.split())))
    assert data.feedback.kind == kind
    assert "".join(map(str, data.histories.liked.astype(int))) == liked


def test_event_weights_can_be_set(read):
    text = "user,item,event\na,1,view\na,1,Purchase\na,2,poke\n"
    assert read(text, weights={"poke": 4, "view": 0.5}).histories.values.tolist() == [8.5, 4]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("user,item\n", "no events"),
        (bytes(range(256)), "is binary"),
        ("user,item,rating\na,1,4\n\nb,2,NaN\n", "line 4: 'NaN' in column 'rating' is not a finite number"),
        ("user,item,rating\na,1,4\nb,2,inf\n", "line 3: 'inf'"),
        ('user,item,rating\na,"two\nlines",4\n,2,3\n', "line 4: column 'user' is empty"),
        ("user,item,rating\na,1,4\nb,2,3,5\n", "line 3: the row has more than 3 fields"),
        ('user,item\na,"open\nb,2\n', "line 2: a quoted field"),
        ("user,customer,item\na,b,1\n", "'user' and 'customer' could each be the user. Choose one with --user-col"),
        ("who,what\n1,2\n", "--user-col"),
        ("user,item,rating,plays\na,1,4,9\nb,1,2,3\n", "--rating-col 'rating' or --amount-col 'plays'"),
        ("user,item,date\na,1,01/02/2024\n", "--dates day-first"),
        ("user,item,date\na,1,2024-01-01\na,2,soon\n", "line 3: 'soon'"),
        ("user;item;plays\na;1;1.234\n", "--decimal"),
        ("user,item,event\na,1,view\na,2,poke\n", "--weight"),
        ('{"user": 1, "item": 2}\n{"user": 1\n', "line 2"),
        ('{"user": ' + "[" * 60 + "]" * 60 + "}", "nests"),
        ("user,item\na," + "x" * 200_000, "longer than 131,072"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_names_the_cause(read, content, words):
    with pytest.raises(MatineeError, match=words):
        read(content)


def test_an_archive_may_not_expand_without_limit(read):
    with pytest.raises(MatineeError, match="200 times"):
        read(gzip.compress(bytes(120_000_000)))


def test_flags_settle_what_is_ambiguous(read):
    data = read("who,what,date\na,1,01/02/2024\n", user_col="who", item_col="2", dates="day-first")
    assert rows_of(data) == [("a", "1", 1, datetime(2024, 2, 1, tzinfo=UTC).timestamp())]


def test_bad_rows_are_skipped_and_counted_on_request(read):
    data = read("user,item,rating\na,1,4\nb,2,good\n,3,1\nc,1,2\n", skip_bad_rows=True)
    assert rows_of(data) == [("a", "1", 4, 0), ("c", "1", 2, 0)]
    assert matinee.inspect(data)["skipped_rows"] == 2
