"""What a crawler gets wrong: one to three slips at once, each in a few rows of a small batch."""

import pandas as pd

from benchmarks.replay.incidents import Batch, Damaged

SHARES = 0.05, 0.3  # of the rows that one slip touches
_NOTICE = "We use cookies to improve your experience. By continuing you agree to our privacy policy."


def _misread(texts: pd.Series) -> pd.Series:
    typeset = texts.str.replace("'", "\u2019").str.replace(" - ", " \u2013 ")
    return typeset.str.encode("utf-8").str.decode("cp1252", "replace")


SLIPS = (
    lambda old, other: None,
    lambda old, other: "nan",
    lambda old, other: "",
    lambda old, other: "unknown",
    lambda old, other: _misread(old),
    lambda old, other: old.str.replace("[^\x00-\x7f]|'", "?", regex=True),
    lambda old, other: _NOTICE,
    lambda old, other: "Log in or sign up to view",
    lambda old, other: old + " | Read more...",
    lambda old, other: "\n\t" + old + "\n",
    lambda old, other: old.str.replace(" ", "%20"),
    lambda old, other: old.str.swapcase(),
    lambda old, other: other,
)


def crawler_errors(batch: Batch) -> Damaged:
    rows, names = batch.rows.copy(), set()
    for _ in range(batch.random.integers(1, 4)):
        name, other = batch.random.choice(batch.texts, 2, replace=len(batch.texts) < 2).tolist()
        old, slip = batch.rows[name], SLIPS[batch.random.integers(len(SLIPS))]
        hit = batch.random.random(len(rows)) < batch.random.uniform(*SHARES)
        new = old.mask(hit & old.notna(), slip(old, batch.rows[other]))
        if (changed := new.ne(old) & old.notna()).any():
            rows.loc[changed, name] = new[changed]
            names.add(name)
    return (rows, names) if (rows.ne(batch.rows) & batch.rows.notna()).sum().sum() >= 2 else None


# What a scraper of posts gets wrong. Each takes a column of text, and another.
POST_SLIPS = (
    lambda old, other: None,
    lambda old, other: "None",
    lambda old, other: "not available",
    lambda old, other: "Page not found",
    lambda old, other: old.str.replace("u", "\xc3\xbc", n=1),
    lambda old, other: old.str.replace("[aou]", "?", n=2, regex=True),
    lambda old, other: old.str.replace("o", "\\u00f6", n=1),
    lambda old, other: old.str.replace(" ", "&nbsp;", n=1),
    lambda old, other: old.str.replace("c", "k").str.replace("e$", "", regex=True),  # in another language
    lambda old, other: old + " " + old,
    lambda old, other: old.str[:12] + "...",
    lambda old, other: "https://example.com/" + old.str.replace(r"\W+", "-", regex=True).str[:30],
    lambda old, other: other,
)


def scraper_errors(batch: Batch) -> Damaged:
    """Two or three slips, each in about one row of eight."""
    rows, names = batch.rows.copy(), set()
    for _ in range(batch.random.integers(2, 4)):
        name, other = batch.random.choice(batch.texts, 2, replace=len(batch.texts) < 2).tolist()
        old, slip = rows[name], POST_SLIPS[batch.random.integers(len(POST_SLIPS))]
        new = old.mask((batch.random.random(len(rows)) < 0.12) & old.notna(), slip(old, batch.rows[other]))
        if (new.ne(old) & old.notna()).any():
            rows[name] = new
            names.add(name)
    return (rows, names) if (rows.ne(batch.rows) & batch.rows.notna()).sum().sum() >= 2 else None
