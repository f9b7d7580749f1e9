"""Finds the rows that are copies or near copies of each other, within a data set or between two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting._choices import questions
from crowdsift.artifacts.counting._corpus import Corpus, joined_fields
from crowdsift.artifacts.counting._fingerprints import FingerprintArray
from crowdsift.artifacts.counting._settings import Settings


def _codes_of(texts: pa.ChunkedArray) -> NDArray[np.int32]:
    return np.asarray(texts.combine_chunks().dictionary_encode().indices)


@dataclass(frozen=True)
class Copies:
    """`rows` are whole rows of the input, and `texts` are their fields."""

    rows: Corpus
    texts: Sequence[pa.ChunkedArray]
    threads: int

    @classmethod
    def of(cls, corpus: Corpus, settings: Settings, threads: int) -> "Copies":
        rows = questions(corpus) if settings.choices else corpus
        return cls(rows, rows.columns[: len(settings.row_fields)], threads)

    @cached_property
    def surfaces(self) -> list[tuple[NDArray[np.uint64], NDArray[np.uint32]]]:
        return [_core.text_surfaces(to_buffers(it), self.threads) for it in self.texts]

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Equal for copies. `src/artifacts/shortcuts/folding.rs` says what they may differ in."""
        hashes = self.surfaces[0][0]
        for field, _ in self.surfaces[1:]:
            hashes = pd.util.hash_array(hashes) ^ field
        return hashes

    @cached_property
    def groups(self) -> NDArray[np.uint64]:
        """Equal for near copies too."""
        return _core.near_groups(list(map(to_buffers, self.texts)), self.hashes, self.threads)

    @cached_property
    def _label_sets(self) -> NDArray[np.uint64]:
        labels = self.rows.labels.tidied()
        hashes = _core.hash_texts(to_buffers(labels.names))[labels.codes]
        return np.add.reduceat(hashes, labels.offsets[:-1]) if len(labels) else hashes

    def fingerprints(self) -> FingerprintArray:
        labels = np.maximum(self._label_sets >> np.uint64(32), np.uint64(1))
        return _core.combine_fingerprints(np.column_stack([self.hashes, labels]).ravel())

    def duplicates(self, exact: bool) -> pd.DataFrame:
        """The rows that have a copy, grouped. The index has their positions."""
        spelling = _codes_of(joined_fields(self.texts))
        rows = pd.DataFrame({"row": self.rows.rows, "key": spelling if exact else self.groups})
        rows = rows.assign(spelling=spelling, labels=self._label_sets, text=self.hashes)
        rows = rows[rows["key"].duplicated(keep=False)]
        found = {
            "first_row": rows.groupby("key")["row"].transform("first"),
            "exact": rows.groupby("key")["spelling"].transform("nunique") == 1,
            # In near copies, the words that differ may be just what decides the label.
            "conflict": rows.groupby(["key", "text"])["labels"].transform("nunique") > 1,
        }
        return pd.DataFrame(found).sort_values("first_row", kind="stable")

    def distinct(self) -> Corpus:
        rows = pd.DataFrame(
            {"text": _codes_of(joined_fields(self.texts)), "labels": self._label_sets}
        )
        return self.rows.filter(~rows.duplicated().to_numpy())

    def shared(self, columns: Sequence[pa.ChunkedArray]) -> pd.DataFrame:
        """The rows of `columns` that have a copy here. The closest kind of match is preferred."""
        pairs, count = zip(self.texts, columns, strict=True), len(self.rows)
        texts = [pa.chunked_array([*a.chunks, *b.chunks], a.type) for a, b in pairs]
        both = Copies(self.rows, texts, self.threads)
        keys = _codes_of(joined_fields(texts)), both.hashes, both.groups
        exact, copy, near = (_first_places(it[:count], it[count:]) for it in keys)
        places = np.select([exact >= 0, copy >= 0], [exact, copy], near)
        rows = np.flatnonzero(places >= 0)
        audited = self.rows.rows[places[rows]]
        return pd.DataFrame({"row": rows, "audited_row": audited, "exact": exact[rows] >= 0})


def _first_places(known: NDArray[np.integer], wanted: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each wanted value first is in `known`, or -1."""
    values, first = np.unique(known, return_index=True)
    return np.asarray(np.append(first, -1)[pd.Index(values).get_indexer(pd.Index(wanted))])
