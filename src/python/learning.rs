//! What is learned beside the vote: who copies whom, and the house spelling.

use foldhash::HashMap;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, CodesIn, TextsIn, TextsOut, run, texts_out};
use crate::aggregate::{partners, respelling};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Respeller>()?;
    module.add_function(wrap_pyfunction!(learn_spellings, module)?)?;
    module.add_function(wrap_pyfunction!(text_values, module)?)?;
    module.add_function(wrap_pyfunction!(closest_partners, module)?)
}

#[pyfunction]
fn text_values<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    threads: usize,
) -> PyResult<Array<'py, u32>> {
    let texts = texts.view()?;
    Ok(run(py, threads, |pool| partners::text_values(pool, texts))?.into_pyarray(py))
}

/// The fields of [`partners::Partners`]. Lists of pairs are flattened.
#[pyfunction]
fn closest_partners<'py>(
    tasks: CodesIn<'py>,
    workers: CodesIn<'py>,
    values: ArrayIn<'py, u32>,
    least: u32,
    wanted: Option<ArrayIn<'py, u32>>,
    threads: usize,
) -> PyResult<(Array<'py, u32>, [u64; 2])> {
    let (py, tasks, workers, values) =
        (values.py(), tasks.view()?, workers.view()?, values.as_slice()?);
    let wanted = wanted.as_ref().map(|it| it.as_slice()).transpose()?.map(|it| it.as_chunks().0);
    let found =
        run(py, threads, |pool| partners::partners(pool, tasks, workers, values, least, wanted))?;
    Ok((found.pairs.into_flattened().into_pyarray(py), found.totals))
}

#[pyfunction]
fn learn_spellings(
    py: Python<'_>,
    results: TextsIn,
    truths: TextsIn,
) -> PyResult<Vec<respelling::Rule>> {
    let (results, truths) = (results.view()?, truths.view()?);
    run(py, 1, |pool| respelling::learn(pool, results, truths))
}

#[pyclass(frozen, module = "crowdsift._core")]
struct Respeller(HashMap<String, String>);

#[pymethods]
impl Respeller {
    #[new]
    fn new(rules: Vec<respelling::Rule>) -> Self {
        Self(rules.into_iter().map(|(from, to, ..)| (from, to)).collect())
    }

    fn respell<'py>(
        &self,
        py: Python<'py>,
        texts: TextsIn<'py>,
        threads: usize,
    ) -> PyResult<TextsOut<'py>> {
        let texts = texts.view()?;
        Ok(texts_out(py, run(py, threads, |pool| respelling::respell(pool, texts, &self.0))?))
    }
}
