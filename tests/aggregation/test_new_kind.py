"""A kind of answer that exists only in this file runs everywhere that the built-in ones do."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crowdsift
from crowdsift._engine.running import Running
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._method import Composed, Method
from crowdsift.aggregation.pipeline._choice import MethodChoice
from crowdsift.aggregation.pipeline._inputs import Inputs
from crowdsift.aggregation.pipeline._options import Outputs, Reading, Source
from crowdsift.aggregation.pipeline._production import Production
from crowdsift.aggregation.pipeline._steps import aggregate
from crowdsift.tables import Request, is_blank


class Prices(Kind):
    name = "price"
    arrow_type = pa.float64()

    def parse(self, chunk, layout, column, separator):
        texts = pc.utf8_ltrim(layout.texts(chunk, column), "$")
        return pc.if_else(is_blank(texts), None, texts).cast(self.arrow_type)

    def errors(self, truths, found, threads):
        return np.abs(np.asarray(found) / np.asarray(truths) - 1)


class Median(Estimator, Method):
    kind = Prices()

    def _method(self):
        return self

    def decide(self, shard, state, *, threads):
        answers = shard.answers()
        return Composed(pa.array(answers.outputs.to_pandas().groupby(answers.tasks.codes).median()))


TRUTH = pd.Series(np.arange(300) / 4 + 1, [f"t{n:03}" for n in range(300)])
PRICES = pd.DataFrame(
    (task, worker, f"${price * factor}", "tea" if price < 9 else "cake")
    for task, price in TRUTH.items()
    for worker, factor in [("low", 0.5), ("right", 1), ("high", 1.25)]
).set_axis(["task", "worker", "price", "item"], axis=1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unanswered = pd.DataFrame({"task": ["t999"], "worker": "low", "item": "tea"})
    pd.concat([PRICES.sample(frac=1, random_state=0), unanswered]).to_csv("in.csv", index=False)


@pytest.mark.parametrize("checkpoint", [None, "checkpoint"], ids=["in memory", "out of core"])
def test_results_keep_the_type_of_the_kind(checkpoint):
    gold = pd.DataFrame({"task": ["t000"], "truth": ["$7"]})
    options = {"gold": gold, "workers_output": "workers.csv", "checkpoint": checkpoint}
    done = crowdsift.aggregate_files("in.csv", method=Median(), **options)
    found = done.results.set_index("task")
    assert found["price"][:300].tolist() == [7, *TRUTH[1:]]
    assert found["agreeing"].tolist() == [0, *[1] * 299, 0]
    assert np.isnan(found.loc["t999", "price"])
    assert done.workers["error_rate"].tolist() == pytest.approx([0.25, 0.5, 0], abs=0.003)


@pytest.mark.extras
@pytest.mark.parametrize("checkpoint", [None, "checkpoint"], ids=["in memory", "out of core"])
def test_it_is_a_field_of_a_form_and_of_its_report(checkpoint, tmp_path):
    """`aggregate_files` has no argument `price`, so this takes the steps that it takes."""
    request = Request.of({"label": "item", "price": "price"})
    choice = MethodChoice([Median()], request)
    inputs = Inputs.open(Reading(Source("in.csv", request)), choice.kinds, None, need_worker=True)
    outputs = Outputs("out.parquet", report="report.html")
    aggregate(inputs, choice, Running(checkpoint=checkpoint), outputs, Production())
    found = pd.read_parquet("out.parquet")[:300]
    assert found["price"].tolist() == TRUTH.tolist()
    assert found["item"].tolist() == ["tea"] * 32 + ["cake"] * 268
    assert ">21.5625<" in (tmp_path / "report.html").read_text()


@pytest.mark.extras
def test_it_has_a_report_of_its_own(tmp_path):
    crowdsift.aggregate_files("in.csv", method=Median(), report="report.html")
    assert "mean error against the result" in (tmp_path / "report.html").read_text()


def test_evaluate_judges_it_by_its_own_errors():
    found = crowdsift.evaluate("in.csv", 2 * TRUTH, methods=[Median()], price="price")
    assert found[["accuracy", "tasks"]].to_numpy().tolist() == [[50, 300]]
