//! What is learned beside the vote: who copies whom, and the house spelling.

use foldhash::HashMap;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, CodesIn, TextsIn, TextsOut, run, texts_out};
use crate::aggregate::{partners, respelling, slips};
use crate::ragged::Groups;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Respeller>()?;
    module.add_function(wrap_pyfunction!(compare_spellings, module)?)?;
    module.add_function(wrap_pyfunction!(rival_words, module)?)?;
    module.add_function(wrap_pyfunction!(count_tasks_with_words, module)?)?;
    module.add_function(wrap_pyfunction!(group_agreement, module)?)?;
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
fn group_agreement<'py>(
    starts: ArrayIn<'py, i64>,
    sides: ArrayIn<'py, i64>,
    values: ArrayIn<'py, u32>,
    texts: Option<TextsIn<'py>>,
) -> PyResult<Array<'py, f64>> {
    let (py, texts) = (starts.py(), texts.as_ref().map(TextsIn::view).transpose()?);
    let (starts, sides, values) = (starts.as_slice()?, sides.as_slice()?, values.as_slice()?);
    let means = run(py, 1, |pool| partners::group_agreement(pool, starts, sides, values, texts))?;
    Ok(means.into_flattened().into_pyarray(py))
}

/// The rows of [`slips::rival_words`], flattened.
#[pyfunction]
fn rival_words<'py>(
    starts: ArrayIn<'py, i64>,
    sides: ArrayIn<'py, i64>,
    texts: TextsIn<'py>,
) -> PyResult<Array<'py, u64>> {
    let (py, texts, starts, sides) =
        (starts.py(), texts.view()?, starts.as_slice()?, sides.as_slice()?);
    let found = run(py, 1, |pool| slips::rival_words(pool, starts, sides, texts))?;
    Ok(found.into_flattened().into_pyarray(py))
}

#[pyfunction]
fn count_tasks_with_words<'py>(
    texts: TextsIn<'py>,
    tasks: CodesIn<'py>,
    wanted: ArrayIn<'py, u64>,
    threads: usize,
) -> PyResult<Array<'py, i64>> {
    let (py, texts, (codes, count)) = (wanted.py(), texts.view()?, tasks.view()?);
    let wanted = wanted.as_slice()?;
    let counts = run(py, threads, |pool| {
        slips::count_tasks(pool, texts, &Groups::new(codes, count)?, wanted)
    });
    Ok(counts?.into_pyarray(py))
}

#[pyfunction]
fn compare_spellings<'py>(
    py: Python<'py>,
    results: TextsIn,
    truths: TextsIn,
) -> PyResult<(Vec<respelling::Change>, Array<'py, u64>)> {
    let (results, truths) = (results.view()?, truths.view()?);
    let (changes, terms) = run(py, 1, |pool| respelling::compare(pool, results, truths))?;
    Ok((changes, terms.into_pyarray(py)))
}

#[pyclass(frozen, module = "crowdsift._core")]
struct Respeller(HashMap<String, String>);

#[pymethods]
impl Respeller {
    #[new]
    fn new(rules: Vec<(String, String)>) -> Self {
        Self(rules.into_iter().collect())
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
