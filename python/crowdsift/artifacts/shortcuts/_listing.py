"""The tables with a row for some rows of the input. Each starts with `row`, and has no texts.

If the rows do not fit in memory, they are worked on in parts, and only these figures are kept.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._engine.memory import require_memory
from crowdsift.artifacts.counting._corpus import Corpus, concatenated
from crowdsift.artifacts.counting._parts import in_parts, in_stretches
from crowdsift.artifacts.counting._pieces import FileTexts
from crowdsift.artifacts.shortcuts import _many_copies
from crowdsift.artifacts.shortcuts._copies import Copies
from crowdsift.artifacts.shortcuts._measurements import Measurements
from crowdsift.artifacts.shortcuts._model import ShortcutStudy
from crowdsift.errors import InputError


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


@dataclass(frozen=True)
class Listing:
    audit: Measurements

    def _sample(self) -> ShortcutStudy:
        """Raises unless the rows can be listed."""
        audit = self.audit
        if audit.study is None:
            raise InputError(f"the rows cannot be listed: {audit.obstacle}")
        if audit.whole_study is None:
            rows = audit.counts.n_texts
            needed, what = _many_copies.BYTES_PER_ROW * rows, f"the figures on {rows:,} rows"
            require_memory(needed, audit.counts.spare_memory, what, "audit the data in parts")
        return audit.study

    @property
    def _part_memory(self) -> int:
        """The sample and the figures on all rows are in memory too."""
        return self.audit.study_memory // 3

    def _copies_of(self, rows: Corpus) -> Copies:
        return Copies.of(rows, self.audit.counts.settings, self.audit.counts.threads)

    def _copies(self) -> Iterator[Copies]:
        """Of all rows, a stretch at a time."""
        self._sample()
        if (study := self.audit.whole_study) is not None:
            return iter([study.copies])
        return map(self._copies_of, in_stretches(self.audit.texts, self._part_memory))

    def _modelled(self, measure: Callable[[ShortcutStudy], pd.DataFrame]) -> pd.DataFrame:
        """Each part is a random sample of the rows, and has a model of its own."""
        audit, sample = self.audit, self._sample()
        if audit.modelled() is audit.whole_study:
            return measure(sample)
        count = -(
            -audit.counts.n_texts * audit.study_memory // self._part_memory // len(sample.corpus)
        )
        rows = np.concatenate([pd.unique(it.rows) for it in audit.texts])
        owners = pd.util.hash_array(rows) % np.uint64(count)
        ends = np.bincount(owners.astype(np.intp)).cumsum()[:-1]
        wanted = list(filter(len, np.split(rows[np.argsort(owners, kind="stable")], ends)))
        del rows, owners
        found = []
        for part in in_parts(audit.texts, wanted, self._part_memory, audit.texts.temp_dir):
            if (study := audit.study_of(part)).obstacle:
                raise InputError(f"a part of the rows has no shortcut model: {study.obstacle}")
            found.append(measure(study))
            del study, part
        return pd.concat(found).sort_values("row", ignore_index=True)

    def rows(self, field: str | None = None, top_k: int = 20) -> pd.DataFrame:
        def measure(study: ShortcutStudy) -> pd.DataFrame:
            fit, rows = study.fit(field), study.copies.rows.rows
            found = {"row": rows, "probability": fit.probabilities, "hard": ~fit.is_right}
            remedies = {"weight": study.weights(field), "keep": study.filter(field, top_k)}
            return pd.DataFrame(found | remedies)

        return self._modelled(measure)

    def wrong_labels(self) -> pd.DataFrame:
        return likeliest_first(self._modelled(ShortcutStudy.wrong_labels))

    def duplicates(self, exact: bool = False) -> pd.DataFrame:
        if exact:
            keys = _many_copies.keys_of_all(self._copies())
            return keys.duplicates(keys.spellings)
        if (study := self._sample()) is self.audit.whole_study:
            return study.copies.keys().duplicates(study.copies.groups)
        folder = self.audit.texts.temp_dir
        keys, groups = _many_copies.near_groups(self._copies, self._part_memory, folder)
        return keys.duplicates(groups)

    def shared(self, columns: Sequence[pa.ChunkedArray]) -> pd.DataFrame:
        """`row` is the position in the `columns`, which follow with their own names."""
        found = pd.concat(it.shared(columns) for it in self._copies())
        found = found.sort_values(["row", "distance"], kind="stable").drop_duplicates("row")
        found = found.assign(exact=found.pop("distance") == 0).reset_index(drop=True)
        for name, texts in zip(self.audit.counts.settings.row_fields, columns, strict=True):
            found[unused_name(name, found)] = texts.take(found["row"].to_numpy()).to_pandas()
        return found

    def shared_with(self, test: FileTexts) -> pd.DataFrame:
        if test.scans[0].has_choices != self.audit.counts.settings.choices:
            raise InputError("the test split must have the same columns as the audited data")
        if not (parts := list(test)):
            return self.shared([it[:0] for it in self._sample().copies.texts])
        other = self._copies_of(concatenated(parts))
        found = self.shared(other.texts)
        return found.assign(row=other.rows.rows[found["row"]])

    def described(self, results: pd.DataFrame) -> pd.DataFrame:
        """Puts each row's content between `row` and the results."""
        numbers, settings = results["row"].to_numpy(), self.audit.counts.settings
        assert self.audit.study is not None
        rows = self.audit.study.copies.rows
        if not np.isin(numbers, rows.rows).all():
            wanted = np.unique(numbers)
            rows = concatenated([it.rows.with_rows(wanted) for it in self._copies()])
        places, columns = np.searchsorted(rows.rows, numbers), dict[str, object](row=numbers)
        if splits := self.audit.texts.splits:
            names, starts = np.array(list(splits), object), list(splits.values())
            columns["split"] = names[np.searchsorted(starts, numbers, "right") - 1]
        scores = ["score"] * (settings.median is not None)
        content = *settings.row_fields, *settings.metadata, *scores
        for name, cells in zip(content, rows.columns, strict=True):
            taken = [*columns, "label", *results.columns]
            columns[unused_name(name, taken)] = cells.take(places).to_pandas()
        own = rows.labels.tidied()
        labels = own.names.take(own.codes)
        if len(labels) == len(own):
            columns["label"] = labels.take(places).to_pandas()
        else:
            lists = pa.LargeListArray.from_arrays(own.offsets, labels)
            columns["label"] = pd.Series(lists.take(places).to_pylist(), dtype=object)
        figures = results.drop(columns="row").reset_index(drop=True)
        return pd.concat([pd.DataFrame(columns), figures], axis=1)


def likeliest_first(wrong: pd.DataFrame) -> pd.DataFrame:
    gaps = (wrong["probability"] - wrong["suggested_probability"]).to_numpy()
    return wrong.iloc[np.argsort(gaps, kind="stable")]
