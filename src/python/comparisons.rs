//! Comparisons between items, and the two methods for labels that need all answers at once.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, CodesIn, run};
use crate::aggregate::comparisons::Comparisons;
use crate::aggregate::messages;
use crate::aggregate::rank_one::Sparse;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(bradley_terry, module)?)?;
    module.add_function(wrap_pyfunction!(noisy_bradley_terry_loss, module)?)?;
    module.add_function(wrap_pyfunction!(pass_messages, module)?)?;
    module.add_function(wrap_pyfunction!(complete_rank_one, module)?)
}

type Floats<'py> = Array<'py, f64>;

#[derive(FromPyObject)]
struct ComparisonsIn<'py>(ArrayIn<'py, u32>, ArrayIn<'py, u32>, ArrayIn<'py, f64>, usize);

impl ComparisonsIn<'_> {
    fn view(&self) -> PyResult<Comparisons<'_>> {
        let (left, right, wins) = (self.0.as_slice()?, self.1.as_slice()?, self.2.as_slice()?);
        Ok(Comparisons { left, right, wins, items: self.3 })
    }
}

#[pyfunction]
fn bradley_terry<'py>(
    py: Python<'py>,
    rows: ComparisonsIn,
    rounds: usize,
    tolerance: f64,
) -> PyResult<(Floats<'py>, Vec<f64>)> {
    let rows = rows.view()?;
    let (scores, moves) = run(py, 1, |pool| rows.scores(rounds, tolerance, pool))?;
    Ok((scores.into_pyarray(py), moves))
}

#[pyfunction]
fn noisy_bradley_terry_loss<'py>(
    py: Python<'py>,
    rows: ComparisonsIn,
    workers: ArrayIn<u32>,
    logits: ArrayIn<f64>,
    threads: usize,
) -> PyResult<(f64, Floats<'py>)> {
    let (rows, workers, logits) = (rows.view()?, workers.as_slice()?, logits.as_slice()?);
    let (loss, slopes) = run(py, threads, |pool| rows.noisy_loss(workers, logits, pool))?;
    Ok((loss, slopes.into_pyarray(py)))
}

#[pyfunction]
fn pass_messages<'py>(
    py: Python<'py>,
    tasks: CodesIn,
    workers: CodesIn,
    signs: ArrayIn<f64>,
    trust: ArrayIn<f64>,
    rounds: usize,
) -> PyResult<Floats<'py>> {
    let (ids, signs, trust) =
        ([tasks.view()?, workers.view()?], signs.as_slice()?, trust.as_slice()?);
    Ok(run(py, 1, |pool| messages::votes(ids, signs, trust, rounds, pool))?.into_pyarray(py))
}

#[pyfunction]
fn complete_rank_one<'py>(
    py: Python<'py>,
    matrix: (ArrayIn<u32>, ArrayIn<u32>, ArrayIn<f64>),
    start: ArrayIn<f64>,
    rounds: usize,
    tolerance: f64,
) -> PyResult<(Floats<'py>, Vec<f64>)> {
    let (offsets, columns, values) =
        (matrix.0.as_slice()?, matrix.1.as_slice()?, matrix.2.as_slice()?);
    let (matrix, start) = (Sparse { offsets, columns, values }, start.as_slice()?);
    let (factor, moves) = run(py, 1, |pool| matrix.factor(start, rounds, tolerance, pool))?;
    Ok((factor.into_pyarray(py), moves))
}
