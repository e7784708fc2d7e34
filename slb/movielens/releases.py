"""Read the three file layouts of MovieLens releases, and the one that is bundled."""

import contextlib
import csv
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slb.logs.reading.cells import refuse
from slb.logs.reading.files import read_text
from slb.movielens import download

#: The 18 genres that all releases share, in the order of the arms.
GENRES = (
    "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime",
    "Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical",
    "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western",
)  # fmt: skip

MAX_BYTES = 2_000_000_000
NOT_GENRES = ("IMAX", "(no genres listed)")
FILMS_BESIDE = {"ratings.csv": "movies.csv", "ratings.dat": "movies.dat", "u.data": "u.item"}
CSV_COLUMNS = {
    "ratings.csv": ["userid", "movieid", "rating", "timestamp"],
    "movies.csv": ["movieid", "genres"],
}
HEADERLESS: dict[str, dict[str, Any]] = {
    # The fast parser splits on one character only, so "::" leaves an empty column between others.
    "ratings.dat": {"names": ["user", 1, "movie", 3, "rating", 5, "timestamp"], "sep": ":"},
    "movies.dat": {"names": ["movie", "title", "genres"], "sep": "::", "engine": "python"},
    "u.data": {"names": ["user", "movie", "rating", "timestamp"], "sep": "\t"},
    "u.item": {
        "names": ["movie", "title", "date", "video date", "url", "unknown", *GENRES],
        "sep": "|",
        "quoting": csv.QUOTE_NONE,
    },
}

Location = Path | zipfile.Path


def load_ratings(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a MovieLens release: 100K, 1M, 10M, or any of those in CSV files.

    Parameters
    ----------
    path : str or path
        The release's zip, its unpacked folder, or a folder just above that. Its ratings may take
        up to 2 GB unpacked. ``"bundled"`` is the small release of October 2016: 100,004 ratings by
        671 users. ``"ml-1m"``, ``"ml-100k"`` and ``"ml-latest-small"`` are downloaded from
        GroupLens on first use, unless the working folder has a folder of that name.

    Returns
    -------
    DataFrame
        One row per rating: ``user``, ``movie``, ``rating`` in stars (0.5 to 5), ``timestamp`` in
        seconds since 1970, and one boolean column for each of `GENRES`.

    Warns
    -----
    UserWarning
        If a few ratings are of films that the release does not list. They are left out. More than
        1% is an error, as is any malformed cell; each message names the file and the line.

    Examples
    --------
    >>> import slb
    >>> ratings = slb.movielens.load_ratings("bundled")
    >>> len(ratings), int(ratings["Western"].sum())
    (100004, 1912)
    """
    if path == "bundled":
        return _read_bundled()
    if not Path(path).expanduser().exists():
        if path not in download.RELEASES:
            raise FileNotFoundError(
                f"{path!r} is not an existing path, the text 'bundled', "
                f"or one of the releases {list(download.RELEASES)}"
            )
        path = download.fetch(str(path))
    path = Path(path).expanduser()
    if path.is_dir():
        return _read_release(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_release(zipfile.Path(archive))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is not a complete zip ({error}); pass a release's zip or its folder"
        ) from None


def _read_bundled() -> pd.DataFrame:
    """Undo the packing of ``scripts/derive_movielens.py``."""
    with (resources.files("slb.movielens") / "ratings.npz").open("rb") as file:
        packed = {name: array.astype(np.int64) for name, array in np.load(file).items()}
    ratings = pd.DataFrame({"user": packed["user"], "movie": packed["movies"][packed["film"]]})
    ratings["rating"], ratings["timestamp"] = packed["half_stars"] / 2, packed["waits"].cumsum()
    return ratings.join(pd.DataFrame(packed["genres"][packed["film"]] > 0, columns=list(GENRES)))


def _read_release(root: Location) -> pd.DataFrame:
    """Join the ratings of the release under ``root`` to their films' genres."""
    folder, name = _find_release(root)
    ratings_file, films_file = folder / name, folder / FILMS_BESIDE[name]
    if not films_file.is_file():
        raise FileNotFoundError(f"{films_file} is missing; it has the genres for {name}")
    with _table(films_file) as films:
        genres = _genres(films)
    with _table(ratings_file) as table:
        ratings = table[["user", "movie", "timestamp"]].apply(_whole_numbers)
        stars = pd.to_numeric(table["rating"], errors="coerce").astype(float)
        refuse(~stars.isin(np.arange(1, 11) / 2), table["rating"], "; stars run 0.5, 1, …, 5")
        ratings.insert(2, "rating", stars)
        unlisted = ~ratings["movie"].isin(genres.index)
        if unlisted.mean() > 0.01:
            reason = (
                f", which is not in {films_file.name}; is that cut short, or another release's?"
            )
            refuse(unlisted, ratings["movie"], reason)
    if unlisted.any():
        warnings.warn(
            f"Ratings of unlisted films are left out: {unlisted.sum():,} of {len(ratings):,}, the "
            f"first on line {unlisted.idxmax()} of {ratings_file}",
            stacklevel=3,
        )
    return ratings[~unlisted].join(genres, on="movie").reset_index(drop=True)


def _find_release(root: Location) -> tuple[Location, str]:
    """Find the nearest file of ratings, and give its folder and name."""
    folders = [root]
    for _ in range(3):  # Windows unpacks ml-1m.zip to ml-1m/ml-1m
        found = [(at, name) for at in folders for name in FILMS_BESIDE if (at / name).is_file()]
        if len(found) > 1:
            files = ", ".join(sorted(str(at / name) for at, name in found))
            raise ValueError(f"{root} holds several releases ({files}); pass the folder of one")
        if found:
            return found[0]
        folders = [child for at in folders for child in at.iterdir() if child.is_dir()]
    raise FileNotFoundError(f"{root} holds no MovieLens ratings: none of {list(FILMS_BESIDE)}")


@contextlib.contextmanager
def _table(file: Location) -> Iterator[pd.DataFrame]:
    """Read one file of a release, indexed by line. An error in the block names the file."""
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    if size > MAX_BYTES:
        raise ValueError(f"{file} has {size:,} bytes; the limit is {MAX_BYTES:,}")
    try:
        # Releases differ in encoding, but only in titles, which are not kept.
        with file.open("r", encoding="utf-8-sig", errors="replace") as text:
            if wanted := CSV_COLUMNS.get(file.name):
                table = read_text(text, wanted)[wanted]
            else:
                table = pd.read_csv(text, skip_blank_lines=False, **HEADERLESS[file.name])
                table.index = pd.RangeIndex(1, len(table) + 1, name="line")
        if table.empty:
            raise ValueError("it has no rows")
        yield table.rename(columns={"userid": "user", "movieid": "movie"}).dropna(how="all")
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _genres(films: pd.DataFrame) -> pd.DataFrame:
    """Return one row of 18 booleans per film, indexed by the film's id."""
    ids = _whole_numbers(films["movie"])
    refuse(ids.duplicated(), ids, ", which is listed twice")
    if "genres" not in films:
        return (films[list(GENRES)].apply(_whole_numbers) > 0).set_axis(ids)
    names = films["genres"].str.split("|").explode().str.strip().replace("Children", "Children's")
    refuse(~names.isin(GENRES + NOT_GENRES), names, "; it must be one of MovieLens's")
    flags = {genre: films.index.isin(names.index[names == genre]) for genre in GENRES}
    return pd.DataFrame(flags, index=ids)


def _whole_numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    refuse(~((numbers % 1 == 0) & numbers.between(0, 2**53)), column, "; it must be a whole number")
    return numbers.astype(np.int64)
