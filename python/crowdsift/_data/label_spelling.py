"""Finds the labels that are one label, and the texts that are lists of labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from crowdsift._data.names import label_text, plain
from crowdsift.errors import InputError, InputTypeError

# The labels that each label stands for, where that is not just itself.
Spellings: TypeAlias = dict[Hashable, tuple[Hashable, ...]]

_MOST_SPLIT = 10_000
_LIST_SEPARATORS = ",;| "
_FEWEST_LISTS = 3
_DECIMAL_COMMA = re.compile(r"\d+,\d")
# A grade with a decimal comma, such as "2,5", is not a list.
_GRADE = re.compile(r"\d+,[05]")
_SPACE_BESIDE_NO_DIGIT = re.compile(r"(?<!\d) | (?!\d)")
# Unicode's other compatibility forms change the meaning, as in "x²" and "x2".
_SAME_IN_ANOTHER_FORM = ("<wide>", "<narrow>", "<compat>", "<initial>", "<medial>", "<final>")
# These are short, but their case means nothing.
_SHORT_WORDS = ("no", "ok", "y", "n")
_EXACT = "--exact-labels (exact_labels=True)"


def _in_plain_form(character: str) -> str:
    if unicodedata.category(character) in ("Cc", "Cf"):
        return ""
    is_variant = unicodedata.decomposition(character).startswith(_SAME_IN_ANOTHER_FORM)
    return unicodedata.normalize("NFKC", character) if is_variant else character


def _cased_key(label: object) -> str:
    """Without the differences of spacing, of Unicode form, and of a final full stop or comma."""
    text = " ".join(str(plain(label)).split())
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", "".join(map(_in_plain_form, text)))
    text = _SPACE_BESIDE_NO_DIGIT.sub("", text) if " " in text else text
    if len(bare := text.rstrip(".,;")) > 1 or bare.isdigit():
        text = bare
    return label_text(text)


def label_key(label: object) -> object:
    """It is the same for all spellings of a label."""
    is_spelled = isinstance(label, str | int | float | np.number | np.bool_)
    return _cased_key(label).casefold() if is_spelled else label


def case_may_matter(spellings: Iterable[object]) -> bool:
    """Whether these spellings of one key may be different symbols, as "a" and "A" or "Co" and "CO"
    are. A longer label is a word, and the case of a word changes nothing."""
    forms = set(map(_cased_key, spellings))
    key = next(iter(forms)).casefold()
    letters = sum(it != it.upper() for it in key)
    if len(forms) == 1 or letters > 2 or key in _SHORT_WORDS:
        return False
    return letters == 1 or not (forms <= {key, key.upper()} or forms <= {key, key.title()})


def _parts(label: str, separator: str) -> list[str]:
    """Without the brackets and quotes of a list that was saved as text."""
    return [bare for part in label.split(separator) if (bare := part.strip(" []'\""))]


def _separator(labels: list[str], expects_lists: bool, exact: bool | None) -> str | None:
    """The separator of the lists among the labels, if the labels prove that there are any.

    A part of a list also occurs alone, or at the start of one list and later in another. That tells
    "spam, ads" from "Lyon, France". But only a change of order tells it from "Paris, France" beside
    "Paris" and "France".
    """
    for separator in _LIST_SEPARATORS:
        joined = [it for it in labels if separator in it]
        sample = joined[:: len(joined) // _MOST_SPLIT + 1]
        split = {it: tuple(map(label_key, _parts(it, separator))) for it in sample}
        split = {it: parts for it, parts in split.items() if len(set(parts)) > 1}
        if not split:
            continue
        moving = {it[0] for it in split.values()} & {p for it in split.values() for p in it[1:]}
        known = {label_key(it.strip(" []'\"")) for it in labels} | moving
        lists = [it for it in split if known.issuperset(split[it]) and not _GRADE.fullmatch(it)]
        orders = Counter(map(frozenset, set(split.values())))
        reordered = [it for it in split if orders[frozenset(split[it])] > 1]
        if 2 * len(lists) <= len(split) and (separator == " " or not reordered):
            continue
        is_proven = expects_lists or reordered or (moving and len(lists) >= _FEWEST_LISTS)
        if is_proven and separator != " " and not all(map(_DECIMAL_COMMA.fullmatch, split)):
            return separator
        if exact is None:
            raise InputError(
                f"the label {(lists or reordered)[0][:60]!r} may be one name or a list of labels. "
                f"For a list, pass --label-separator {separator!r} or give lists in Python. For a "
                f"name, pass {_EXACT}"
            )
    return None


def _check_flags(counts: Mapping[Any, float], rows: int) -> None:
    """Nearly every row of flags has a 0. Two rows are too few to tell."""
    keys = {label_key(label): count for label, count in counts.items()} if len(counts) == 2 else {}
    names = next((it for it in (("0", "1"), ("false", "true")) if keys.keys() == set(it)), None)
    if names and keys[names[0]] >= 0.9 * max(rows, 3):
        raise InputError(
            f"the only labels are {' and '.join(names)}, and some rows have both. If each "
            "row has a flag for every label, list the labels that apply instead. If these are "
            f"really the labels' names, pass {_EXACT}"
        )


def check_exact(exact: object) -> None:
    if exact not in (None, True, False):
        raise InputTypeError(f"exact_labels must be True, False or None, not {exact!r}")


def label_spellings(
    counts: Mapping[Any, float],
    rows: int,
    exact: bool | None,
    *,
    has_lists: bool = False,
    has_separator: bool = False,
    known: Collection[Hashable] = (),
    expects_lists: bool = False,
) -> Spellings:
    """Gives each label the commonest of its spellings, and splits the texts that are lists.

    `counts` says in how many of the `rows` each label occurs, `has_lists` that some rows have
    several, and `has_separator` that the user has said what separates them. The `known` spellings
    of a model go before all others, and `expects_lists` says that it has seen lists. With `exact`,
    nothing changes. If that is None, a doubt is an error.
    """
    check_exact(exact)
    if exact:
        return {}
    texts = [it for it in (*counts, *known) if isinstance(it, str)]
    separator = None if has_lists or has_separator else _separator(texts, expects_lists, exact)
    parts = {it: (_parts(it, separator) or [it]) for it in texts if separator}
    totals: dict[Hashable, float] = {}
    for label, count in counts.items():
        for part in parts.get(label, (label,)):
            totals[part] = totals.get(part, 0) + count
    by_key: dict[object, list[Hashable]] = {}
    for label in totals:
        by_key.setdefault(label_key(label), []).append(label)
    if has_lists and exact is None:
        _check_flags(counts, rows)
    # A model's numbers are matched by value, so they leave the type of the labels alone.
    preferred = {it for it in known if isinstance(it, str)}
    for label in preferred - totals.keys():
        same = by_key.get(label_key(label), [])
        if any(isinstance(it, str) for it in same):
            same.append(label)
    chosen: dict[Hashable, Hashable] = {}
    for same in (it for it in by_key.values() if len(it) > 1):
        if exact is None and case_may_matter(same):
            raise InputError(
                f"the labels {' and '.join(map(repr, same[:5]))} differ only in case, and may be "
                f"one label or several. To keep them apart, pass {_EXACT}. To make them one, pass "
                "--no-exact-labels (exact_labels=False)"
            )
        # In a tie, the plainest spelling wins.
        same.sort(key=lambda it: (len(str(it)), str(it).swapcase(), isinstance(it, str)))
        best = min(same, key=lambda it: (it not in preferred, -totals.get(it, 0)))
        chosen |= dict.fromkeys(same, best)
    if not (chosen or separator):
        return {}
    found = {it: tuple(chosen.get(part, part) for part in parts.get(it, (it,))) for it in counts}
    return {label: new for label, new in found.items() if new != (label,)}
