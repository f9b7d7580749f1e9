"""Finds the rows that are copies or near copies of each other, within a data set or between two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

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

Hashes: TypeAlias = NDArray[np.uint64]


class RowKeys(NamedTuple):
    """For each row: its number, and hashes that are equal if its spelling, its text apart from the
    spelling, or its labels are."""

    rows: NDArray[np.int64]
    spellings: Hashes
    texts: Hashes
    labels: Hashes

    def duplicates(self, groups: NDArray[np.integer]) -> pd.DataFrame:
        """The rows that share their group, with each group's rows together."""
        is_listed = pd.Series(groups).duplicated(keep=False).to_numpy()
        rows = pd.DataFrame({name: it[is_listed] for name, it in self._asdict().items()})
        rows["group"] = groups[is_listed]
        found = {
            "row": rows["rows"],
            "first_row": rows.groupby("group")["rows"].transform("first"),
            "exact": rows.groupby("group")["spellings"].transform("nunique") == 1,
            # In near copies, the words that differ may be just what decides the label.
            "conflict": rows.groupby(["group", "texts"])["labels"].transform("nunique") > 1,
        }
        return pd.DataFrame(found).sort_values("first_row", kind="stable", ignore_index=True)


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
    def surfaces(self) -> list[tuple[Hashes, NDArray[np.uint32]]]:
        return [_core.text_surfaces(to_buffers(it), self.threads) for it in self.texts]

    @cached_property
    def hashes(self) -> Hashes:
        """Equal for copies. `src/artifacts/shortcuts/folding.rs` says what they may differ in."""
        hashes = self.surfaces[0][0]
        for field, _ in self.surfaces[1:]:
            hashes = pd.util.hash_array(hashes) ^ field
        return hashes

    @cached_property
    def groups(self) -> Hashes:
        """Equal for near copies too."""
        return _core.near_groups(list(map(to_buffers, self.texts)), self.hashes, self.threads)

    @cached_property
    def _label_sets(self) -> Hashes:
        labels = self.rows.labels.tidied()
        hashes = _core.hash_texts(to_buffers(labels.names))[labels.codes]
        return np.add.reduceat(hashes, labels.offsets[:-1]) if len(labels) else hashes

    def fingerprints(self) -> FingerprintArray:
        labels = np.maximum(self._label_sets >> np.uint64(32), np.uint64(1))
        return _core.combine_fingerprints(np.column_stack([self.hashes, labels]).ravel())

    @cached_property
    def spellings(self) -> Hashes:
        return _core.hash_texts(to_buffers(joined_fields(self.texts)))

    def keys(self) -> RowKeys:
        return RowKeys(self.rows.rows, self.spellings, self.hashes, self._label_sets)

    def distinct(self) -> Corpus:
        rows = pd.DataFrame({"text": self.spellings, "labels": self._label_sets})
        return self.rows.filter(~rows.duplicated().to_numpy())

    def shared(self, columns: Sequence[pa.ChunkedArray]) -> pd.DataFrame:
        """The rows of `columns` that have a copy here. The closest kind of match is preferred, and
        its `distance` is 0 for the same spelling, 1 for a copy, and 2 for a near copy."""
        pairs, count = zip(self.texts, columns, strict=True), len(self.rows)
        texts = [pa.chunked_array([*a.chunks, *b.chunks], a.type) for a, b in pairs]
        both = Copies(self.rows, texts, self.threads)
        keys = both.spellings, both.hashes, both.groups
        places = np.stack([_first_places(it[:count], it[count:]) for it in keys])
        rows = np.flatnonzero((places >= 0).any(axis=0))
        distances = (places[:, rows] >= 0).argmax(axis=0)
        audited = self.rows.rows[places[distances, rows]]
        return pd.DataFrame({"row": rows, "audited_row": audited, "distance": distances})


def _first_places(known: NDArray[np.integer], wanted: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each wanted value first is in `known`, or -1."""
    values, first = np.unique(known, return_index=True)
    return np.asarray(np.append(first, -1)[pd.Index(values).get_indexer(pd.Index(wanted))])
