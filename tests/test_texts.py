import numpy as np
import pytest

from crowdsift._data.texts import text_column


@pytest.mark.parametrize("container", [list, lambda texts: np.array(texts, object)[::-1][::-1]])
@pytest.mark.parametrize("rows", [0, 1, 63, 1000])
def test_strings_whose_sizes_defeat_the_guess_arrive_whole(container, rows):
    random = np.random.default_rng(rows)
    sizes = np.where(random.random(rows) < 0.03, random.integers(90_000, size=rows), 0)
    texts = [f"é{row}\0" * size for row, size in enumerate(sizes)]
    column = text_column(container(texts), "texts")
    column.validate(full=True)
    assert column.to_pylist() == texts
