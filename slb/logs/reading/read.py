"""`read_log`: from a file or a DataFrame to a table with one step to a row."""

import contextlib
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from slb.logs.reading import mistakes
from slb.logs.reading.available import arms_on_offer, as_text
from slb.logs.reading.cells import (
    distinct_texts,
    is_text,
    numbers,
    parsed,
    refuse,
    trimmed,
    typed,
    warn_of_lookalikes,
)
from slb.logs.reading.files import plain_name, read_file
from slb.logs.reading.ordering import TIME_NAME, refuse_unnamed_time, time_order
from slb.logs.reading.times import readings
from slb.model.labels import sorted_labels
from slb.model.log import Log

COLUMNS = ("arm", "reward", "sequence")


def read_log(
    path: str | os.PathLike[str] | pd.DataFrame,
    *,
    arm: str | None = "arm",
    reward: str = "reward",
    sequence: str | Sequence[str] | None = None,
    time: str | Literal[False] | None = None,
    missing: Literal["error", "keep", "zero"] = "error",
    missing_codes: Sequence[float] | None = None,
    propensity: str | float | None = None,
    available: str | None = None,
) -> pd.DataFrame:
    """Read a log of arms and rewards, one step to a row. The result goes straight to `fit_model`.

    Cells may be separated by commas, semicolons or tabs, and numbers may have decimal commas. Title
    rows above the column names, blank rows, spaces around a cell and the letter case of column
    names make no difference.

    Parameters
    ----------
    path : str, path or DataFrame
        A CSV or TSV file in UTF-8, which may be compressed (``.gz``, ``.zip``, ``.bz2``, ``.xz``),
        of at most 300 MB when unpacked. Or a workbook (``.xlsx``) in which one sheet has the log.
    arm, reward : str
        The file's names for these columns. Rewards are numbers, or ``True`` and ``False``.
        With ``arm=None`` the file is a single series, and every step has arm 0.
    sequence : str or list of str, optional
        The column that says which sequence a step is in, or several that say so together, such as
        ``["subject", "block"]``. By default the column ``sequence``. If there is none, but one
        such as ``user_id``, you are asked. An empty list says that the rows are one sequence.
    time : str or False, optional
        A column of numbers, dates or times of day by which to order each sequence. A few ties may
        keep the file's order. Dates need their year, and all have day, month and year in one
        order. By default the rows keep their order, and you are asked if some column of times runs
        backwards. False keeps their order in any case.
    missing : {"error", "keep", "zero"}
        What to do with a reward that is blank, or written as ``NA``, ``NaN``, ``null`` or the like.
        With ``"keep"`` it is NaN, and with ``"zero"`` it is 0. Either way a missed trial, with
        neither arm nor reward, is a step too. Where no column gives the sequence or the time, so
        is a row of bare separators above the last step. An empty line is a step only in a file of
        one column.
    missing_codes : list of numbers, optional
        Rewards that stand for "not recorded", such as ``[-99]``. They become NaN. By default you
        are asked about a usual code that is far from the other rewards.
    propensity : str or float, optional
        The column with the probability of the logged arm, or one number for every step, for
        `evaluate` and `recommend`. It is returned as ``propensity``.
    available : str, optional
        The column that lists the arms on offer, as in ``AA|UA`` or as a list, for `evaluate` and
        `recommend`. It is returned as ``available``, in the first of these forms.

    Returns
    -------
    DataFrame
        ``arm`` holds integers if every arm is a whole number (``Int64`` if a trial was missed), and
        otherwise the names as written: ``007`` is never merged with ``7``. ``reward`` holds floats.
        Sequences are gathered in order of first appearance, and ``sequence`` is a categorical in
        that order. ``propensity``, ``available`` and any other columns follow, named in lower case.
        One whose name is taken, such as an unused ``arm``, becomes ``file arm``.

    Raises
    ------
    ValueError
        If a cell is missing, malformed or ambiguous. The message names its line.

    Examples
    --------
    >>> import pathlib, slb, tempfile
    >>> text = "User;Day;Genre;Liked\\nzoe;10;jazz;0,5\\nal;1;rock;1\\nzoe;2;pop;\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "log.csv")
    ...     _ = path.write_text(text)
    ...     log = slb.read_log(
    ...         path, arm="genre", reward="liked", sequence="user", time="day", missing="keep"
    ...     )
    >>> log
        arm  reward sequence  day
    0   pop     NaN      zoe    2
    1  jazz     0.5      zoe   10
    2  rock     1.0       al    1
    """
    if missing not in ("error", "keep", "zero"):
        raise ValueError(f'missing must be "error", "keep" or "zero", not {missing!r}')
    chances = plain_name(propensity) if isinstance(propensity, str) else None
    arm, available = arm and plain_name(arm), available and plain_name(available)
    reward, time = plain_name(reward), time and plain_name(time)
    parts = [plain_name(part) for part in np.ravel(sequence or [])]
    with _errors_named(path):
        if isinstance(path, pd.DataFrame):
            table = path.reset_index(drop=not set(path.index.names).isdisjoint([None, *path]))
            table = table.rename(columns=plain_name).rename_axis("row")
        else:
            wanted = [arm, reward] if arm else [reward]
            table = read_file(Path(path).expanduser(), wanted, {arm, available, "sequence", *parts})
        separator = table.attrs.get("separator")
        if sequence is None and "sequence" in set(table) - {arm, reward, time}:
            parts = ["sequence"]
        if available in list(table):
            table[available] = table[available].map(as_text, na_action="ignore")
        table = _named_columns(table, [arm, reward, *parts, chances, available], time)

        # A missed trial would show its sequence or its time, if the file had a column for either.
        is_step = table.notna().any(axis=1)
        if missing != "error" and not (
            parts or time or any(map(TIME_NAME.fullmatch, table.columns))
        ):
            is_step = is_step[::-1].cummax()[::-1]
        table = table[is_step]
        if table.empty:
            raise ValueError("there are no rows below the column names")
        mistakes.refuse_footer(table, [arm, *parts] if arm else parts)
        log = _arms_and_rewards(table, arm, reward, separator, missing, missing_codes)

        for name in filter(None, [*parts, time]):
            refuse(table[name].isna(), table[name], "; fill it in")
        group = np.zeros(len(table), dtype=int)
        if parts:
            group, log["sequence"] = _sequences(table[parts])
        if propensity is not None:
            log["propensity"] = numbers(table[chances], separator) if chances else propensity
            values = log["propensity"].rename(chances or "propensity")
            refuse((values <= 0) | (values > 1), values, "; it must be above 0 and at most 1")
        if available:
            arms_on_offer(table[available], log["arm"], sorted_labels(log["arm"].to_numpy()))
            log["available"] = table[available].astype(object)
        moved = [arm, reward, chances, available, parts[0] if len(parts) == 1 else None]
        others = pd.DataFrame({n: typed(table[n], fractions=True) for n in table if n not in moved})
        for name in others.columns:
            log[_free_name(name, [*COLUMNS, *log, *others.columns.drop(name)])] = others[name]

        if sequence is None and not parts:
            mistakes.refuse_unnamed_people(others)
        if time is None:
            refuse_unnamed_time(others, group)
        order = time_order(others[time], group) if time else np.argsort(group, kind="stable")
    log.attrs["read_log"] = {"time": time}
    return log.take(order).reset_index(drop=True)


@contextlib.contextmanager
def _errors_named(path: Any) -> Iterator[None]:
    """Open the message of an error in a file with that file's name."""
    if isinstance(path, pd.DataFrame):
        yield
        return
    if not Path(path).expanduser().is_file():
        raise FileNotFoundError(f"there is no file {path}; the working folder is {Path.cwd()}")
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            yield
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).replace("C error: EOF inside string", "a quote is never closed,")
        raise ValueError(f"{path}: {cause}") from None


def require_readable(log: Any) -> Any:
    """Return a log as it is. A table that `read_log` did not make must first pass its checks."""
    if isinstance(log, pd.DataFrame) and "read_log" not in log.attrs:
        try:
            read_log(log, missing="keep")
        except ValueError as error:
            raise ValueError(f"pass this table through slb.read_log first: {error}") from None
    return log


def with_times(log: Log) -> Log:
    """Add the column that `read_log` ordered a log by, or else one that is named like a time."""
    if (table := log.table) is not None:
        named = table.attrs.get("read_log", {}).get("time")
        with contextlib.suppress(KeyError, ValueError):
            name = named or next(filter(TIME_NAME.fullmatch, table.columns.astype(str)), None)
            times, kind = readings(table[name])[0]
            return log.replace(times=times[log.rows], has_dates=kind != "number")
    return log


def _named_columns(table: pd.DataFrame, used: list[Any], time: Any) -> pd.DataFrame:
    """Trim each column, and give it a name of its own. One with no name and no text is dropped."""
    for name in filter(None, [*used, time]):
        if (count := list(table).count(name)) != 1:
            raise ValueError(f"{count or 'no'} columns are named {name!r}, among {list(table)}")
    columns: dict[str, pd.Series] = {}
    for position, (name, column) in enumerate(table.items()):
        # Cells that all differ, as times do, are no labels, and would be slow to trim.
        if name in used or not column.head(1_000).astype(str).is_unique:
            column = trimmed(column)
        if name or column.notna().any():
            columns[_free_name(str(name) or f"column {position + 1}", columns)] = column
    return pd.DataFrame(columns, copy=False)


def _free_name(name: str, taken: Any) -> str:
    return _free_name(f"file {name}", taken) if name in taken else name


def _arms_and_rewards(
    table: pd.DataFrame,
    arm: str | None,
    reward: str,
    separator: str | None,
    missing: str,
    missing_codes: Sequence[float] | None,
) -> pd.DataFrame:
    rewards = numbers(table[reward], separator)
    mistakes.refuse_total(table, rewards)
    arms = _arms(table[arm], rewards.notna()) if arm else pd.Series(0, table.index)
    if missing == "zero":
        rewards = rewards.mask(rewards.isna() & arms.notna(), 0)
    mistakes.refuse_blanks(table[reward], rewards, arms, keep=missing != "error")
    if missing_codes is None:
        mistakes.refuse_codes(rewards)
    else:
        rewards = rewards.mask(rewards.isin(missing_codes))
    return pd.DataFrame({"arm": arms, "reward": rewards})


def _arms(column: pd.Series, is_rewarded: pd.Series) -> pd.Series:
    if is_text(column):
        # NA is a missed trial. But among named arms, one called NA or None has rewards.
        texts = distinct_texts(column)
        are_numbers = len(texts) and parsed(texts).notna().all()
        arms = [*texts] if are_numbers else [*texts, *column[is_rewarded].unique()]
        column = column.where(column.isin(arms))
    advice = "; a reward needs its arm. If the response was the space bar, write a word for it"
    refuse(column.isna() & is_rewarded, column, advice)
    warn_of_lookalikes(column)
    return typed(column)


def _sequences(parts: pd.DataFrame) -> tuple[np.ndarray, pd.Categorical]:
    """Number the sequences in order of first appearance, and return their labels too."""
    codes = parts.groupby(list(parts), sort=False, observed=True).ngroup()
    names = parts[~codes.duplicated()].apply(typed)
    labels = names.iloc[:, 0]
    if parts.shape[1] > 1:
        quoted = names.map(lambda name: repr(name) if "," in str(name) else str(name))
        labels = pd.Series(map(", ".join, quoted.to_numpy()), name="sequence")
    warn_of_lookalikes(labels)
    return codes.to_numpy(), pd.Categorical.from_codes(codes, pd.Index(labels.tolist()), True)
