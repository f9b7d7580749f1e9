"""The texts behind an audit's counts, as far as they can be read again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crowdsift._data.frames import ColumnName
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts.counting._corpus import Corpus


@dataclass(frozen=True, eq=False)
class AuditTexts:
    # Each source comes with the number of its first row, as does each split.
    sources: Sequence[tuple[int, Iterable[Corpus]]] = ()
    file_names: Sequence[str] = ()
    text_name: ColumnName = "text"
    splits: Mapping[str, int] = field(default_factory=dict)
    temp_dir: StrPath | None = None

    def __iter__(self) -> Iterator[Corpus]:
        for first_row, parts in self.sources:
            for part in parts:
                yield replace(part, rows=part.rows + first_row)

    def followed_by(self, other: "AuditTexts", first_row: int) -> "AuditTexts":
        sources = [*self.sources, *((first_row + first, it) for first, it in other.sources)]
        return AuditTexts(sources, [*self.file_names, *other.file_names], self.text_name)
