"""How the cells of each kind of answer are read."""

from crowdsift.tables.kinds._base import LABEL_CELLS, TEXT_CELLS, CellKind
from crowdsift.tables.kinds._rankings import RankingCells
from crowdsift.tables.kinds._ratings import RatingCells
from crowdsift.tables.kinds._spans import SpanCells

__all__ = ["CELL_KINDS", "RankingCells", "RatingCells", "SpanCells"]

CELL_KINDS: list[CellKind] = [TEXT_CELLS, LABEL_CELLS, RatingCells(), SpanCells(), RankingCells()]
