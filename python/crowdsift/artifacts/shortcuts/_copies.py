"""Lists the rows that are copies of each other, within a data set or between two."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting._corpus import Corpus, joined_fields
from crowdsift.artifacts.counting._labels import Labels
from crowdsift.artifacts.shortcuts._model import ShortcutStudy, row_hashes


def _codes_of(texts: pa.ChunkedArray) -> NDArray[np.int32]:
    return np.asarray(texts.combine_chunks().dictionary_encode().indices)


def _label_sets(labels: Labels) -> NDArray[np.uint64]:
    """A hash of each row's set of labels."""
    hashes = pd.util.hash_array(labels.codes.astype(np.int64) + 1)
    return np.add.reduceat(hashes, labels.offsets[:-1])


def duplicates(study: ShortcutStudy, exact: bool) -> pd.DataFrame:
    """The rows that have a copy, grouped. The index has their positions in the study."""
    spelling = _codes_of(joined_fields(study.texts))
    rows = pd.DataFrame({"row": study.corpus.rows, "key": spelling if exact else study.hashes})
    rows = rows.assign(spelling=spelling, labels=_label_sets(study.labels))
    groups = rows[rows["key"].duplicated(keep=False)].groupby("key")
    found = {
        "first_row": groups["row"].transform("first"),
        "exact": groups["spelling"].transform("nunique") == 1,
        "conflict": groups["labels"].transform("nunique") > 1,
    }
    return pd.DataFrame(found).sort_values("first_row", kind="stable")


def without_copies(study: ShortcutStudy) -> Corpus:
    texts = _codes_of(joined_fields(study.texts))
    rows = pd.DataFrame({"text": texts, "labels": _label_sets(study.labels)})
    return study.corpus.filter(~rows.duplicated().to_numpy())


def shared(study: ShortcutStudy, columns: Sequence[pa.ChunkedArray]) -> pd.DataFrame:
    """The rows of `columns` that the study has too. An exact match is preferred."""
    hashes = row_hashes([_core.text_surfaces(to_buffers(it), study.threads)[0] for it in columns])
    own, given = joined_fields(study.texts), joined_fields(columns)
    codes = _codes_of(pa.chunked_array([*own.chunks, *given.chunks], own.type))
    exact = _first_places(codes[: len(own)], codes[len(own) :])
    places = np.where(exact >= 0, exact, _first_places(study.hashes, hashes))
    rows = np.flatnonzero(places >= 0)
    audited = study.corpus.rows[places[rows]]
    return pd.DataFrame({"row": rows, "audited_row": audited, "exact": exact[rows] >= 0})


def _first_places(known: NDArray[np.integer], wanted: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each wanted value first is in `known`, or -1."""
    values, first = np.unique(known, return_index=True)
    return np.asarray(np.append(first, -1)[pd.Index(values).get_indexer(pd.Index(wanted))])
