"""What loads without complaint in any reader, and would then give a wrong fit."""

import re

import numpy as np
import pandas as pd

from slb.logs.reading.cells import distinct_texts, parsed, refuse

FOOTER_ROWS = 20
SUMMARY = r"(?i)((grand |sub)?totals?|sum|mean|average)\s*(:.*)?"
# What statistics packages and questionnaires write in place of a missing number.
CODES = [-9, -77, -88, -98, -99, -999, -9999, 99, 999, 9999]
PERSON_NAME = re.compile(
    r"(user|subj(ect)?|participant|person|customer|client|visitor|player|patient|account|member|"
    r"listener|student|worker|animal|mouse|rat|session)[ _.-]?(id|name|n[or]|num(ber)?|code)?|"
    r"[psu]?id"
)
ONLY_TRIALS = (
    "keep only the trials, as in slb.read_log(table[table['type'] == 'choice'], …) after "
    "table = pd.read_csv(path)"
)


def refuse_footer(table: pd.DataFrame, labels: list[str]) -> None:
    """Refuse last rows that are headed by a word that no step has, such as "Total"."""
    last_rows = table.tail(FOOTER_ROWS)
    for name in [*labels, table.columns[0]]:
        words = distinct_texts(last_rows[name])
        words = words[words.str.contains(r"^[^\W\d]| [^\W\d]")]
        if words.empty:
            continue
        words = words[words.map(table[name].value_counts()) == 1]
        is_note = words.str.contains(" ") & (last_rows.count(axis=1)[words.index] == 1)
        steps = distinct_texts(table[name].head(1_000).drop(words.index, errors="ignore"))
        below_numbers = len(table) >= 2 * len(words) and len(steps) and parsed(steps).notna().all()
        refuse(
            words.str.fullmatch(SUMMARY) | is_note | bool(below_numbers),
            words,
            ", so it looks like a summary or a note, and not a step; delete that row",
        )


def refuse_total(table: pd.DataFrame, rewards: pd.Series) -> None:
    """Refuse a last row with no heading, whose reward is the sum or the mean of those above."""
    above, last = rewards.iloc[:-1], rewards.iloc[-1]
    if np.isclose(last, [above.sum(), above.mean()], rtol=5e-3).any() and above.nunique() > 1:
        has_new_blank = (table.iloc[-1].isna() & table.iloc[:-1].notna().all()).any()
        refuse(
            has_new_blank or last > 5 * above.abs().max(),
            rewards.tail(1),
            ", which is the sum or the mean of the rewards above, and not a step; delete that row",
        )


def refuse_codes(rewards: pd.Series) -> None:
    """Refuse a reward such as −99, if it is far from all the others."""
    is_code = rewards.isin(CODES)
    low, high = rewards[~is_code].min(), rewards[~is_code].max()
    is_far = (rewards - (low + high) / 2).abs() > 2.5 * (high - low)
    refuse(
        is_code & (is_far | ((rewards < 0) & (low >= 0))) & (high > low),
        rewards,
        f", which looks like a code for a missing reward: the others run from {low:g} to {high:g}. "
        "If it is one, list it, as in missing_codes=[-99]. If it is real, pass missing_codes=[]",
    )


def refuse_blanks(cells: pd.Series, rewards: pd.Series, arms: pd.Series, keep: bool) -> None:
    """Refuse missing rewards, unless the user will `keep` them and nothing speaks against it."""
    is_blank = rewards.isna()
    zero = 'If a blank means 0, such as no click, pass missing="zero"'
    gaps = pd.Series(np.diff(np.flatnonzero(arms.notna())))
    if len(gaps) >= 10 and gaps.median() > 1 and (gaps == gaps.median()).mean() > 0.8:
        reason = f". Only one row in {gaps.median():.0f} has an arm, so the others are not steps"
        refuse(is_blank, cells, f"{reason}; {ONLY_TRIALS}")
    if rewards.min() == rewards.max() != 0 and (is_blank & arms.notna()).sum() >= 10:
        refuse(is_blank, cells, f". Every reward is {rewards.max():g} or blank. {zero}")
    if not keep:
        refuse(
            is_blank,
            cells,
            f'. If the reward was not recorded, pass missing="keep". {zero}. If such rows are not '
            f"steps, {ONLY_TRIALS}",
        )


def refuse_unnamed_people(others: pd.DataFrame) -> None:
    """Refuse to run several people together, whose differences would look like switches."""
    for name in filter(PERSON_NAME.fullmatch, others.columns):
        if 1 < others[name].nunique() <= len(others) / 2:
            raise ValueError(
                f"the column {name!r} seems to tell people or sessions apart. Does each have steps "
                f"of its own? Then pass sequence={name!r}. If the rows are all one sequence, pass "
                "sequence=[]"
            )
