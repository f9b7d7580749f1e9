//! Functions over columns of text.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::convert::{Array, ArrayIn, CodesIn, TextsIn, TextsOut, run, texts_out};
use super::vectors::new_array;
use crate::aggregate::rover;
use crate::text::{error_rate, intern, ngrams};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(rover_vote, module)?)?;
    module.add_function(wrap_pyfunction!(word_edits, module)?)?;
    module.add_function(wrap_pyfunction!(order_by_bucket, module)?)?;
    module.add_function(wrap_pyfunction!(join_strings, module)?)?;
    module.add_function(wrap_pyfunction!(factorize, module)?)?;
    module.add_function(wrap_pyfunction!(encode_ngrams, module)?)
}

/// A list or object array of strings as a column, or `None` if it holds anything else. Arrow's
/// own conversion is slower, and converting is much of a small job.
#[pyfunction]
fn join_strings<'py>(values: &Bound<'py, PyAny>) -> PyResult<Option<TextsOut<'py>>> {
    let py = values.py();
    if let Ok(list) = values.cast::<PyList>() {
        return join(py, &list.iter().collect::<Vec<_>>());
    }
    let Ok(array) = values.extract::<PyReadonlyArray1<Py<PyAny>>>() else { return Ok(None) };
    let values: Vec<_> = array.as_array().iter().map(|value| value.bind(py).clone()).collect();
    join(py, &values)
}

fn join<'py>(py: Python<'py>, values: &[Bound<'py, PyAny>]) -> PyResult<Option<TextsOut<'py>>> {
    let strings = values.iter().map(|value| value.cast::<PyString>().ok()?.to_str().ok());
    let Some(strings) = strings.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let mut offsets = Vec::with_capacity(strings.len() + 1);
    offsets.push(0);
    let size = strings.iter().map(|string| string.len()).sum();
    let (joined, ()) = new_array(py, &[size], |joined: &mut [u8]| {
        let mut end = 0;
        for string in strings {
            joined[end..][..string.len()].copy_from_slice(string.as_bytes());
            end += string.len();
            offsets.push(end as i64);
        }
        Ok(())
    })?;
    Ok(Some((offsets.into_pyarray(py), joined.cast_into()?)))
}

/// Each row's code and each code's first row.
#[pyfunction]
fn factorize<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    sorted: bool,
) -> PyResult<(Array<'py, u32>, Array<'py, u32>)> {
    let texts = texts.view()?;
    let (codes, first_rows) = run(py, 1, |pool| intern::factorize(pool, texts, sorted))?;
    Ok((codes.into_pyarray(py), first_rows.into_pyarray(py)))
}

#[pyfunction]
fn encode_ngrams<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    dimensions: usize,
    threads: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let texts = texts.view()?;
    let (matrix, ()) = new_array(py, &[texts.len(), dimensions], |out| {
        run(py, threads, |pool| ngrams::encode(pool, texts, dimensions, out))
    })?;
    Ok(matrix)
}

/// With `starts`, `texts` are tokens and `starts` gives each row's first. See [`rover::vote`].
#[pyfunction]
fn rover_vote<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    starts: Option<ArrayIn<'py, i64>>,
    tasks: CodesIn<'py>,
    separator: Option<&str>,
    threads: usize,
) -> PyResult<(TextsOut<'py>, Array<'py, i64>)> {
    let answers = match &starts {
        Some(starts) => {
            rover::Answers::Tokens { tokens: texts.view()?, starts: starts.as_slice()? }
        }
        None => rover::Answers::Texts(texts.view()?),
    };
    let groups = tasks.groups()?;
    let (texts, counts) = run(py, threads, |pool| rover::vote(pool, answers, &groups, separator))?;
    Ok((texts_out(py, texts), counts.into_pyarray(py)))
}

/// Each row's word edits, and its reference's length.
#[pyfunction]
fn word_edits<'py>(
    py: Python<'py>,
    references: TextsIn<'py>,
    hypotheses: TextsIn<'py>,
    normalize: bool,
    threads: usize,
) -> PyResult<(Array<'py, i64>, Array<'py, i64>)> {
    let (references, hypotheses) = (references.view()?, hypotheses.view()?);
    let (edits, lengths) =
        run(py, threads, |pool| error_rate::word_edits(pool, references, hypotheses, normalize))?;
    Ok((edits.into_pyarray(py), lengths.into_pyarray(py)))
}

/// The rows in the order of their ids' buckets, and where each bucket starts and the last ends.
#[pyfunction]
fn order_by_bucket<'py>(
    py: Python<'py>,
    ids: TextsIn<'py>,
    buckets: u32,
) -> PyResult<(Array<'py, u32>, Array<'py, u32>)> {
    let ids = ids.view()?;
    let (starts, rows) = run(py, 1, |_| intern::buckets(ids, buckets))?.into_parts();
    Ok((rows.into_pyarray(py), starts.into_pyarray(py)))
}
