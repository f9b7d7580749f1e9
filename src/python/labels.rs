//! The passes over categorical labels.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, CodesIn, run};
use crate::aggregate::labels::judgments::{self, Labels};
use crate::aggregate::labels::{confusions, glad, pooling, posterior};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sum_rows, module)?)?;
    module.add_function(wrap_pyfunction!(log_shares, module)?)?;
    module.add_function(wrap_pyfunction!(smoothed_logs, module)?)?;
    module.add_function(wrap_pyfunction!(summed_subtypes, module)?)?;
    module.add_class::<Pooling>()?;
    module.add_class::<Judgments>()
}

type Floats<'py> = Array<'py, f64>;

#[pyfunction]
fn sum_rows<'py>(
    codes: CodesIn<'py>,
    table: ArrayIn<'py, f64>,
    width: usize,
) -> PyResult<Floats<'py>> {
    Ok(confusions::sum_rows(codes.view()?, table.as_slice()?, width)?.into_pyarray(table.py()))
}

#[pyfunction]
fn log_shares<'py>(
    workers: CodesIn<'py>,
    counts: ArrayIn<'py, f64>,
    width: usize,
) -> PyResult<(Floats<'py>, f64)> {
    let (py, workers, counts) = (counts.py(), workers.view()?, counts.as_slice()?);
    let (logs, expected) = run(py, 1, |_| confusions::log_shares(workers, counts, width))?;
    Ok((logs.into_pyarray(py), expected))
}

#[pyfunction]
fn smoothed_logs<'py>(
    pairs: (CodesIn<'py>, CodesIn<'py>),
    rows: ArrayIn<'py, f64>,
    simple: (ArrayIn<'py, f64>, ArrayIn<'py, f64>),
    totals: ArrayIn<'py, f64>,
    prior: f64,
    threads: usize,
) -> PyResult<Floats<'py>> {
    let (py, pairs, rows) = (rows.py(), (pairs.0.view()?, pairs.1.view()?), rows.as_slice()?);
    let (simple, totals) = ((simple.0.as_slice()?, simple.1.as_slice()?), totals.as_slice()?);
    let logs = run(py, threads, |pool| {
        confusions::smoothed_logs(pool, pairs, rows, simple, totals, prior)
    });
    Ok(logs?.into_pyarray(py))
}

#[pyfunction]
fn summed_subtypes<'py>(
    labels: CodesIn<'py>,
    rows: ArrayIn<'py, f64>,
    before: ArrayIn<'py, f64>,
    threads: usize,
) -> PyResult<(Floats<'py>, Floats<'py>, f64)> {
    let (py, labels) = (rows.py(), labels.view()?);
    let (rows, before) = (rows.as_slice()?, before.as_slice()?);
    let (right, confusions, moved) =
        run(py, threads, |pool| confusions::summed_subtypes(pool, labels, rows, before))?;
    Ok((right.into_pyarray(py), confusions.into_pyarray(py), moved))
}

fn labels<'a>(codes: &'a CodesIn) -> PyResult<Labels<'a>> {
    codes.view().map(|(of_value, count)| Labels { of_value, count })
}

/// The fields of [`posterior::Scores`] after its labels.
#[derive(FromPyObject)]
struct ScoresIn<'py>(ArrayIn<'py, f64>, ArrayIn<'py, f64>, ArrayIn<'py, f64>, bool, bool, bool);

impl ScoresIn<'_> {
    fn view<'a>(&'a self, labels: Labels<'a>) -> PyResult<posterior::Scores<'a>> {
        let &Self(ref prior, ref table, ref bonus, by_label, is_vote, holds_gold) = self;
        let (prior, table, bonus) = (prior.as_slice()?, table.as_slice()?, bonus.as_slice()?);
        Ok(posterior::Scores { labels, prior, table, bonus, by_label, is_vote, holds_gold })
    }
}

#[pyclass(frozen, module = "crowdsift._core")]
struct Judgments(judgments::Judgments);

#[pymethods]
impl Judgments {
    #[new]
    fn new(
        tasks: (ArrayIn<u32>, usize),
        workers: ArrayIn<u32>,
        values: CodesIn,
        weights: ArrayIn<f32>,
        truths: ArrayIn<u32>,
        shares_vote: bool,
    ) -> PyResult<Self> {
        let (py, tasks, values) = (workers.py(), (tasks.0.as_slice()?, tasks.1), values.view()?);
        let (workers, weights, truths) =
            (workers.as_slice()?, weights.as_slice()?, truths.as_slice()?);
        run(py, 1, |_| {
            judgments::Judgments::new(tasks, workers, values, weights, truths, shares_vote)
        })
        .map(Self)
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// Each pair's worker and value.
    fn pairs<'py>(&self, py: Python<'py>) -> (Array<'py, u32>, Array<'py, u32>) {
        (self.0.workers.clone().into_pyarray(py), self.0.values.clone().into_pyarray(py))
    }

    #[getter]
    fn tasks(&self) -> usize {
        self.0.tasks()
    }

    fn pair_weights<'py>(&self, py: Python<'py>) -> Floats<'py> {
        self.0.pair_weights().into_pyarray(py)
    }

    fn task_weights<'py>(&self, py: Python<'py>) -> Floats<'py> {
        Vec::from_iter((0..self.0.tasks()).map(|task| self.0.task_weight(task))).into_pyarray(py)
    }

    fn given<'py>(
        &self,
        py: Python<'py>,
        of_values: CodesIn<'py>,
        tasks: (usize, usize),
    ) -> PyResult<Array<'py, bool>> {
        let labels = labels(&of_values)?;
        Ok(run(py, 1, |_| self.0.given(labels, tasks.0..tasks.1))?.into_pyarray(py))
    }

    /// Compares the answers with the likeliest labels by `scores`, or else with the gold.
    fn agreement<'py>(
        &self,
        py: Python<'py>,
        of_values: CodesIn<'py>,
        scores: Option<ScoresIn<'py>>,
        threads: usize,
    ) -> PyResult<(Floats<'py>, Floats<'py>)> {
        let labels = labels(&of_values)?;
        let scores = scores.as_ref().map(|it| it.view(labels)).transpose()?;
        let [judged, right] = run(py, threads, |pool| {
            let winners = scores.map(|it| posterior::winners(pool, &self.0, it)).transpose()?;
            self.0.agreement(labels, winners.as_ref().map(|it| &it.0[..]))
        })?;
        Ok((judged.into_pyarray(py), right.into_pyarray(py)))
    }

    fn winners<'py>(
        &self,
        py: Python<'py>,
        of_values: CodesIn<'py>,
        scores: ScoresIn<'py>,
        threads: usize,
    ) -> PyResult<(Array<'py, u32>, Floats<'py>)> {
        let scores = scores.view(labels(&of_values)?)?;
        let found = run(py, threads, |pool| posterior::winners(pool, &self.0, scores))?;
        Ok((found.0.into_pyarray(py), found.1.into_pyarray(py)))
    }

    /// The fields of [`posterior::Sums`].
    fn sums<'py>(
        &self,
        py: Python<'py>,
        of_values: CodesIn<'py>,
        scores: ScoresIn<'py>,
        with_counts: bool,
        threads: usize,
    ) -> PyResult<([Floats<'py>; 4], f64, f64)> {
        let scores = scores.view(labels(&of_values)?)?;
        let sums = run(py, threads, |pool| posterior::sums(pool, &self.0, scores, with_counts))?;
        let lists = [sums.counts, sums.right, sums.states, sums.answers];
        Ok((lists.map(|it| it.into_pyarray(py)), sums.log_likelihood, sums.entropy))
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        of_values: CodesIn<'py>,
        scores: ScoresIn<'py>,
        tasks: (usize, usize),
        threads: usize,
    ) -> PyResult<Floats<'py>> {
        let scores = scores.view(labels(&of_values)?)?;
        let rows = run(py, threads, |pool| {
            posterior::probabilities(pool, &self.0, scores, tasks.0..tasks.1)
        })?;
        Ok(rows.into_pyarray(py))
    }

    /// The objective, and the lists of [`glad::Found`]. `parameters` are its three lists.
    fn glad<'py>(
        &self,
        py: Python<'py>,
        of_values: CodesIn<'py>,
        parameters: [ArrayIn<'py, f64>; 3],
        kept: Option<(usize, usize)>,
        threads: usize,
    ) -> PyResult<(f64, [Floats<'py>; 4])> {
        let parameters = glad::Parameters {
            labels: labels(&of_values)?,
            log_priors: parameters[0].as_slice()?,
            abilities: parameters[1].as_slice()?,
            prior_betas: parameters[2].as_slice()?,
        };
        let kept = kept.map(|(start, end)| start..end);
        let found = run(py, threads, |pool| glad::pass(pool, &self.0, parameters, kept))?;
        let lists = [found.slopes, found.curvatures, found.betas, found.probabilities];
        Ok((found.objective, lists.map(|it| it.into_pyarray(py))))
    }
}

#[pyclass(module = "crowdsift._core")]
#[derive(Default)]
struct Pooling(pooling::Pooling);

#[pymethods]
impl Pooling {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(&mut self, shard: &Judgments, values: ArrayIn<u32>) -> PyResult<()> {
        let (py, values) = (values.py(), values.as_slice()?);
        run(py, 1, |_| self.0.add(&shard.0, values))
    }

    fn finish(&mut self, values: ArrayIn<u32>) -> PyResult<Judgments> {
        let (py, values) = (values.py(), values.as_slice()?);
        run(py, 1, |_| std::mem::take(&mut self.0).finish(values)).map(Judgments)
    }
}
