//! Functions over columns of text.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::convert::{Array, ArrayIn, CodesIn, TextsIn, TextsOut, run, texts_out};
use super::strings::{factorize_strings, join_strings};
use super::vectors::new_array;
use crate::aggregate::{agreement, plurality, rover};
use crate::integers;
use crate::memory::collected;
use crate::text::{error_rate, intern, ngrams, token_ids};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ModelTokenizer>()?;
    module.add_function(wrap_pyfunction!(rover_vote, module)?)?;
    module.add_function(wrap_pyfunction!(count_agreeing, module)?)?;
    module.add_function(wrap_pyfunction!(plurality_winners, module)?)?;
    module.add_function(wrap_pyfunction!(sorted_order, module)?)?;
    module.add_function(wrap_pyfunction!(places_among, module)?)?;
    module.add_function(wrap_pyfunction!(gleu_scores, module)?)?;
    module.add_function(wrap_pyfunction!(word_edits, module)?)?;
    module.add_function(wrap_pyfunction!(order_by_bucket, module)?)?;
    module.add_function(wrap_pyfunction!(hash_texts, module)?)?;
    module.add_function(wrap_pyfunction!(join_strings, module)?)?;
    module.add_function(wrap_pyfunction!(factorize, module)?)?;
    module.add_function(wrap_pyfunction!(factorize_strings, module)?)?;
    module.add_function(wrap_pyfunction!(factorize_integers, module)?)?;
    module.add_function(wrap_pyfunction!(as_met, module)?)?;
    module.add_function(wrap_pyfunction!(encode_ngrams, module)?)
}

#[pyclass(frozen, module = "crowdsift._core")]
struct ModelTokenizer(token_ids::ModelTokenizer);

#[pymethods]
impl ModelTokenizer {
    #[new]
    fn new(py: Python<'_>, json: &[u8], most_tokens: usize) -> PyResult<Self> {
        run(py, 1, |_| token_ids::ModelTokenizer::new(json, most_tokens)).map(Self)
    }

    fn ids<'py>(
        &self,
        py: Python<'py>,
        texts: TextsIn<'py>,
        threads: usize,
    ) -> PyResult<(Array<'py, u32>, Array<'py, u32>)> {
        let texts = texts.view()?;
        let (ids, lengths) = run(py, threads, |pool| self.0.ids(pool, texts))?;
        Ok((ids.into_pyarray(py), lengths.into_pyarray(py)))
    }
}

/// Each row's code and each code's first row.
#[pyfunction]
#[pyo3(signature = (texts, sorted, threads=1))]
fn factorize<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    sorted: bool,
    threads: usize,
) -> PyResult<(Array<'py, u32>, Array<'py, u32>)> {
    let texts = texts.view()?;
    let (codes, first_rows) = run(py, threads, |pool| intern::factorize(pool, texts, sorted))?;
    Ok((codes.into_pyarray(py), first_rows.into_pyarray(py)))
}

/// Each row's code, and the distinct ids in rising order.
#[pyfunction]
fn factorize_integers<'py>(
    py: Python<'py>,
    ids: ArrayIn<'py, i64>,
) -> PyResult<(Array<'py, u32>, Array<'py, i64>)> {
    let ids = ids.as_slice()?;
    let (codes, distinct) = run(py, 1, |_| integers::factorize(ids.iter().copied()))?;
    Ok((codes.into_pyarray(py), distinct.into_pyarray(py)))
}

/// The distinct codes in the order of their first rows, or `None` if the rows are sorted.
#[pyfunction]
fn as_met<'py>(py: Python<'py>, codes: CodesIn<'py>) -> PyResult<Option<Array<'py, u32>>> {
    let (codes, count) = codes.view()?;
    Ok((!codes.is_sorted()).then(|| integers::as_met(codes, count).into_pyarray(py)))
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

#[pyfunction]
fn plurality_winners<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    tasks: CodesIn<'py>,
    weights: ArrayIn<'py, f64>,
    threads: usize,
) -> PyResult<Array<'py, u32>> {
    let (texts, tasks, weights) = (texts.view()?, tasks.groups()?, weights.as_slice()?);
    Ok(run(py, threads, |pool| plurality::winners(pool, texts, &tasks, weights))?.into_pyarray(py))
}

/// The rows in the order of their texts.
#[pyfunction]
fn sorted_order<'py>(py: Python<'py>, texts: TextsIn<'py>) -> PyResult<Array<'py, u32>> {
    let texts = texts.view()?;
    Ok(run(py, 1, |pool| intern::sorted_order(pool, &collected(texts.iter())?))?.into_pyarray(py))
}

/// For each of the `wanted` texts, how many of the `sorted` ones come before it or equal it.
#[pyfunction]
fn places_among<'py>(
    py: Python<'py>,
    sorted: TextsIn<'py>,
    wanted: TextsIn<'py>,
) -> PyResult<Array<'py, u32>> {
    let (sorted, wanted) = (sorted.view()?, wanted.view()?);
    let places = run(py, 1, |_| {
        let sorted = collected(sorted.iter())?;
        collected(wanted.iter().map(|text| sorted.partition_point(|it| *it <= text) as u32))
    })?;
    Ok(places.into_pyarray(py))
}

#[pyfunction]
fn count_agreeing<'py>(
    py: Python<'py>,
    answers: TextsIn<'py>,
    tasks: CodesIn<'py>,
    results: TextsIn<'py>,
    counts_blanks: bool,
    threads: usize,
) -> PyResult<Array<'py, i64>> {
    let (answers, groups, results) = (answers.view()?, tasks.groups()?, results.view()?);
    let counts = run(py, threads, |pool| {
        agreement::count_agreeing(pool, answers, &groups, results, counts_blanks)
    })?;
    Ok(counts.into_pyarray(py))
}

#[pyfunction]
fn gleu_scores<'py>(
    py: Python<'py>,
    references: TextsIn<'py>,
    hypotheses: TextsIn<'py>,
) -> PyResult<Array<'py, f64>> {
    let (references, hypotheses) = (references.view()?, hypotheses.view()?);
    Ok(run(py, 1, |pool| error_rate::gleu_scores(pool, references, hypotheses))?.into_pyarray(py))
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
    let (starts, rows) = run(py, 1, |_| intern::buckets(ids.iter(), buckets))?.into_parts();
    Ok((rows.into_pyarray(py), starts.into_pyarray(py)))
}

/// A hash of each text that is the same in every process and release.
#[pyfunction]
fn hash_texts<'py>(py: Python<'py>, texts: TextsIn<'py>) -> PyResult<Array<'py, u64>> {
    let texts = texts.view()?;
    let hash = |row| xxh3_64(texts.get(row).as_bytes());
    Ok(run(py, 1, |_| collected((0..texts.len()).map(hash)))?.into_pyarray(py))
}
