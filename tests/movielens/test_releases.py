import csv
import hashlib
import http.server
import math
import shutil
import socket
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import pytest
from folders import SHARED

from slb import movielens
from slb.movielens import GENRES, download, histories, load_ratings, rating_counts, releases

REAL_RELEASE = SHARED / "movielens" / "ml-latest-small"

# The same four ratings of three invented films, in each layout.
RATINGS = [(7, 1, 5, 100), (7, 2, 3, 200), (3, 1, 1, 300), (3, 9, 4, 400)]
FILM_GENRES = {1: {"Animation", "Children's"}, 2: {"Action", "Western"}, 9: set()}


def ratings_text(separator, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in RATINGS)


LAYOUTS = {
    "1m": {
        "ratings.dat": ratings_text("::").encode(),
        "movies.dat": "1::L'Été: Part 2 (1995)::Animation|Children's\n"
        '2::"Dusty (1960)::Action|Western\n9::Café::(no genres listed)\n'.encode("latin-1"),
    },
    "10m": {
        "ratings.dat": ratings_text("::").encode(),
        "movies.dat": "1::Ångström (1995)::Animation|Children|IMAX\n"
        "2::Dusty (1960)::Action|Western\n9::Café::(no genres listed)\n".encode(),
    },
    "100k": {
        "u.data": ratings_text("\t").encode(),
        "u.item": "1|L'Été (1995)|01-Jan-1995||url|0|0|0|1|1|0|0|0|0|0|0|0|0|0|0|0|0|0|0\n"
        '2|"Dusty (1960)|01-Jan-1960||url|0|1|0|0|0|0|0|0|0|0|0|0|0|0|0|0|0|0|1\n'
        "9|unknown||||1|0|0|0|0|0|0|0|0|0|0|0|0|0|0|0|0|0|0\n".encode("latin-1"),
    },
    "csv": {
        "ratings.csv": ("userId,movieId,rating,timestamp\r\n" + ratings_text(",", "\r\n")).encode(),
        "movies.csv": 'movieId,title,genres\r\n1,"Été, L\' (1995)",Animation|Children|IMAX\r\n'
        "2,Dusty (1960),Action|Western\r\n9,Café,(no genres listed)\r\n".encode(),
    },
}


def write_release(folder, layout, edit=None):
    folder.mkdir(parents=True)
    for name, content in LAYOUTS[layout].items():
        if edit and name == edit[0]:
            assert edit[1] in content
            content = content.replace(edit[1], edit[2], 1)
        (folder / name).write_bytes(content)
    return folder


def zip_of(folder):
    return Path(shutil.make_archive(folder, "zip", folder.parent, folder.name))


def expected_table():
    table = pd.DataFrame(RATINGS, columns=["user", "movie", "rating", "timestamp"])
    flags = {genre: [genre in FILM_GENRES[film] for film in table["movie"]] for genre in GENRES}
    return table.astype({"rating": float}).assign(**flags)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_zip_folder_and_folders_above_give_the_same_table(tmp_path, layout):
    folder = write_release(tmp_path / "data [1]" / "release", layout)
    for path in (zip_of(folder), folder, str(folder), folder.parent, tmp_path):
        pd.testing.assert_frame_equal(load_ratings(path), expected_table())


@pytest.mark.parametrize(
    "edit",
    [
        ("ratings.csv", b"userId", b"\xef\xbb\xbfuserId"),
        ("ratings.csv", b"userId,movieId", b'"userId","movieId"'),
        ("ratings.csv", b"200\r\n", b"200\r\n\r\n  \r\n,,,\r\n"),
        ("movies.csv", b"Action|Western\r\n", b" Action | Western\r\n\r\n \r\n,,\r\n"),
    ],
)
def test_a_release_saved_again_gives_the_same_table(tmp_path, edit):
    folder = write_release(tmp_path / "release", "csv", edit)
    pd.testing.assert_frame_equal(load_ratings(folder), expected_table())


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_csv_columns_are_found_by_name(tmp_path, separator):
    folder = write_release(tmp_path / "release", "csv")
    for file in folder.iterdir():
        table = pd.read_csv(file).iloc[:, ::-1].rename(columns=str.upper)
        table.assign(user="a note").to_csv(file, sep=separator)
    pd.testing.assert_frame_equal(load_ratings(folder), expected_table())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_histories_are_each_users_genres_in_time_order(tmp_path, layout):
    name = next(iter(LAYOUTS[layout]))
    table = histories(write_release(tmp_path / "release", layout, (name, b"100", b"250")), genres=4)
    assert table.index.tolist() == [3, 3, 7, 7]
    assert table[["Animation", "Western"]].values.tolist() == [[1, 0], [0, 0], [0, 1], [1, 0]]


def test_ratings_of_one_second_are_not_left_in_the_order_of_the_films(tmp_path):
    folder = write_release(tmp_path / "release", "1m")
    films = "".join(f"{k}::Film::{'Drama' if k < 100 else 'War'}\n" for k in range(200))
    (folder / "movies.dat").write_text(films)
    lines, tables = [f"1::{k}::3::0\n" for k in range(200)], []
    for ordered in (lines, lines[::-1]):
        (folder / "ratings.dat").write_text("".join(ordered))
        tables.append(histories(folder))
    pd.testing.assert_frame_equal(*tables)
    assert 75 < tables[0]["Drama"].diff().abs().sum() < 125


def test_a_stray_rating_of_an_unlisted_film_is_left_out_with_a_warning(tmp_path):
    folder = write_release(tmp_path / "release", "100k")
    (folder / "u.data").write_text(ratings_text("\t") * 50 + "5\t404\t5\t0")
    with pytest.warns(UserWarning, match=r"1 of 201, the first on line 201"):
        table = load_ratings(folder)
    pd.testing.assert_frame_equal(table, pd.concat([expected_table()] * 50, ignore_index=True))


def test_half_stars_round_up_and_a_film_counts_under_each_genre(tmp_path):
    folder = write_release(tmp_path / "release", "csv", ("ratings.csv", b"7,2,3,", b"7,2,2.5,"))
    assert load_ratings(folder)["rating"].tolist() == [5, 2.5, 1, 4]
    expected = np.zeros((2, 18, 5), dtype=int)
    expected[0, [2, 3], 0] = expected[1, [2, 3], 4] = expected[1, [0, 17], 2] = 1
    np.testing.assert_array_equal(rating_counts(folder), expected)


@pytest.mark.skipif(not REAL_RELEASE.is_dir(), reason="needs a copy of ml-latest-small")
@pytest.mark.filterwarnings("ignore:.*Ratings of unlisted films")
def test_a_real_release_agrees_with_counting_row_by_row():
    def rows(name):
        with open(REAL_RELEASE / name, encoding="utf-8", newline="") as file:
            return list(csv.reader(file))[1:]

    genres = {film: names.split("|") for film, _, names in rows("movies.csv")}
    arms = {genre.removesuffix("'s"): arm for arm, genre in enumerate(GENRES)}
    expected = np.zeros((610, 18, 5), dtype=int)
    listed = [row for row in rows("ratings.csv") if row[1] in genres]
    for user, film, rating, _ in listed:
        for genre in arms.keys() & genres[film]:
            expected[int(user) - 1, arms[genre], math.ceil(float(rating)) - 1] += 1
    assert len(load_ratings(REAL_RELEASE)) == 100_836
    np.testing.assert_array_equal(rating_counts(REAL_RELEASE), expected)


def test_the_bundled_counts_are_the_2016_release_with_its_terms():
    counts = rating_counts()
    assert counts.shape == (671, 18, 5)
    assert counts.dtype == np.int64
    # Ratings per genre in dslabs/movielens, counted with pandas alone.
    totals = dict(zip(GENRES, counts.sum(axis=(0, 2)), strict=True))
    assert (totals["Drama"], totals["Children's"], totals["Film-Noir"]) == (44_752, 8_680, 1_140)
    terms = Path(movielens.__file__).with_name("TERMS.txt").read_text(encoding="utf-8")
    assert "Harper" in terms
    assert "under these same license conditions" in terms


@pytest.mark.parametrize(
    ("layout", "edit", "message"),
    [
        ("csv", ("ratings.csv", b"7,2,3,", b"7,2,6,"), "line 3: the rating is 6"),
        ("csv", ("ratings.csv", b"7,2,3,", b"7,2,good,"), "line 3: the rating is 'good'"),
        ("csv", ("ratings.csv", b"7,2,3,", b"7,2,2,5,"), "line 3 has more cells"),
        ("csv", ("ratings.csv", b"7,1,5,", b"7,1,4,5,"), "line 2 has more cells"),
        (
            "csv",
            ("ratings.csv", b"7,2,3,", b"7,8,3,"),
            "line 3: the movie is 8, which is not in movies.csv",
        ),
        ("csv", ("ratings.csv", b"userId,", b"person,"), "seem to be.*'person', 'movieId'"),
        ("csv", ("movies.csv", b"9,Caf", b"2,Caf"), "line 4: the movie is 2.*listed twice"),
        ("csv", ("movies.csv", b"Western", b"Wester"), "line 3: the genres is 'Wester'"),
        ("1m", ("ratings.dat", b"4::400\n", b"4"), "line 4 has no timestamp"),
        ("1m", ("movies.dat", b"::Action|Western", b""), "line 2 has no genres"),
        ("100k", ("u.data", b"3\t1", b"x\t1"), "line 3: the user is 'x'.* a whole number"),
        ("100k", ("u.item", b"|0|1\n", b"|0\n"), "line 2 has no Western"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line_and_value(tmp_path, layout, edit, message):
    with pytest.raises(ValueError, match=f"{edit[0]}.*{message}"):
        load_ratings(write_release(tmp_path / "release", layout, edit))


def test_paths_that_are_not_one_release_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no MovieLens ratings"):
        load_ratings(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"'ml-1M' is not an existing path.*'ml-1m'"):
        rating_counts("ml-1M")

    first, second = write_release(tmp_path / "a", "1m"), write_release(tmp_path / "b", "csv")
    with pytest.raises(ValueError, match="several releases"):
        load_ratings(tmp_path)

    archive = zip_of(first)
    archive.write_bytes(archive.read_bytes()[:-40])
    with pytest.raises(ValueError, match="not a complete zip"):
        load_ratings(archive)

    (second / "movies.csv").unlink()
    with pytest.raises(FileNotFoundError, match=r"movies\.csv is missing"):
        load_ratings(second)

    (first / "ratings.dat").write_bytes(b"")
    with pytest.raises(ValueError, match=r"ratings\.dat: it has no rows"):
        load_ratings(first)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(releases, "MAX_BYTES", 10)
    folder = write_release(tmp_path / "release", "csv")
    for path in (folder, zip_of(folder)):
        with pytest.raises(ValueError, match="the limit is 10"):
            load_ratings(path)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        if self.server.length:
            self.send_header("Content-Length", self.server.length)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stand in for GroupLens on a local port, with an empty cache."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.body = zip_of(write_release(tmp_path / "served" / "release", "1m")).read_bytes()
        local.requests, local.status, local.length = [], 200, len(local.body)
        monkeypatch.setattr(download, "BASE_URL", f"http://127.0.0.1:{local.server_port}")
        monkeypatch.setitem(download.RELEASES, "ml-1m", hashlib.sha256(local.body).hexdigest())
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        thread = threading.Thread(target=local.serve_forever, args=[0.01])
        thread.start()
        yield local
        local.shutdown()
        thread.join()


@pytest.mark.parametrize("name", ["ml-1m", "ml-latest-small"])
def test_a_release_is_downloaded_once(server, tmp_path, name):
    for _ in range(2):
        np.testing.assert_array_equal(rating_counts(name), rating_counts(tmp_path / "served"))
    assert server.requests == [f"/{name}.zip"]


def test_a_local_folder_with_the_name_of_a_release_needs_no_download(server, tmp_path):
    write_release(tmp_path / "ml-1m", "1m")
    assert rating_counts("ml-1m").sum() == 6
    assert server.requests == []


@pytest.mark.parametrize("name", ["ml-1m", "ml-latest-small"])
@pytest.mark.parametrize("fault", ["cut short", "cut short unannounced", "login page", "not found"])
def test_a_failed_download_says_what_to_do_and_leaves_nothing(server, tmp_path, name, fault):
    whole = server.body
    server.body = b"<html>Sign in</html>" if fault == "login page" else whole[:100]
    server.length = len(whole) if fault == "cut short" else None
    server.status = 404 if fault == "not found" else 200
    with pytest.raises(OSError, match="could not download") as error:
        rating_counts(name)
    target = tmp_path / "cache" / f"{name}.zip"
    assert f"{download.BASE_URL}/{name}.zip" in str(error.value)
    assert str(target) in str(error.value)
    assert list(target.parent.iterdir()) == []

    target.write_bytes(whole)
    assert rating_counts(name).sum() == 6


def test_a_zip_with_another_checksum_is_refused(server):
    with pytest.raises(OSError, match=r"yourself, then pass its path.*SHA256"):
        rating_counts("ml-100k")


def test_with_no_network_the_message_has_the_url(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setattr(download, "BASE_URL", url)
        with pytest.raises(OSError, match=f"could not download {url}/ml-1m.zip"):
            rating_counts("ml-1m")
