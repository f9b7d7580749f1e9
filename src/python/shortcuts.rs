//! Python bindings for the audit's shortcuts: their features, the model and the filter.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::artifacts::{LabelsIn, PyTokenRules, TokensIn};
use super::convert::{Array, ArrayIn, CodesIn, TextsIn, run};
use crate::artifacts::lexicon::Lexicon;
use crate::artifacts::shortcuts::features::Features;
use crate::artifacts::shortcuts::surface::{self, Surface};
use crate::artifacts::shortcuts::{filter, groups, model, near};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("CASINGS", surface::CASINGS)?;
    module.add("FOLDS", model::FOLDS)?;
    module.add_class::<PyFeatures>()?;
    module.add_function(wrap_pyfunction!(text_surfaces, module)?)?;
    module.add_function(wrap_pyfunction!(text_overlaps, module)?)?;
    module.add_function(wrap_pyfunction!(fold_groups, module)?)?;
    module.add_function(wrap_pyfunction!(cross_validate, module)?)?;
    module.add_function(wrap_pyfunction!(cross_validate_scores, module)?)?;
    module.add("BANDS", near::BANDS)?;
    module.add_function(wrap_pyfunction!(near_bands, module)?)?;
    module.add_function(wrap_pyfunction!(near_groups, module)?)?;
    module.add_function(wrap_pyfunction!(text_openings, module)?)?;
    module.add_function(wrap_pyfunction!(shared_starts, module)?)?;
    module.add_function(wrap_pyfunction!(z_filter, module)?)
}

#[pyclass(frozen, name = "Features", module = "crowdsift._core")]
struct PyFeatures(Features);

#[pymethods]
impl PyFeatures {
    #[staticmethod]
    fn of_texts(
        py: Python<'_>,
        texts: TextsIn,
        tokens: TokensIn,
        rules: &PyTokenRules,
        ngrams: usize,
        threads: usize,
    ) -> PyResult<Self> {
        let (texts, lexicon) = (texts.view()?, Lexicon::new(rules.0.clone()));
        let tokens = tokens.view(texts.len())?;
        run(py, threads, |pool| Features::of_texts(texts, tokens, &lexicon, ngrams, pool)).map(Self)
    }

    #[staticmethod]
    fn of_categories(codes: CodesIn, value: f32) -> PyResult<Self> {
        let (codes, categories) = codes.view()?;
        Ok(Self(Features::of_categories(codes, categories, value)?))
    }
}

/// Returns each text's folded hash, and four numbers for each text in one flat array: its words,
/// its casing, its punctuation marks and its last mark.
#[pyfunction]
fn text_surfaces<'py>(
    py: Python<'py>,
    texts: TextsIn,
    threads: usize,
) -> PyResult<(Array<'py, u64>, Array<'py, u32>)> {
    let texts = texts.view()?;
    let found = run(py, threads, |pool| surface::surfaces(texts, pool))?;
    let numbers = |it: &Surface| [it.words, it.casing, it.marks, it.last_mark];
    Ok((
        PyArray1::from_iter(py, found.iter().map(|it| it.folded_hash)),
        PyArray1::from_iter(py, found.iter().flat_map(numbers)),
    ))
}

#[pyfunction]
fn text_overlaps<'py>(
    py: Python<'py>,
    first: TextsIn,
    second: TextsIn,
    threads: usize,
) -> PyResult<Array<'py, f64>> {
    let (first, second) = (first.view()?, second.view()?);
    Ok(run(py, threads, |pool| surface::overlaps(first, second, pool))?.into_pyarray(py))
}

#[pyfunction]
fn fold_groups<'py>(
    py: Python<'py>,
    whole: ArrayIn<u64>,
    fields: Vec<ArrayIn<u64>>,
) -> PyResult<Array<'py, u64>> {
    let fields = fields.iter().map(|it| it.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let whole = whole.as_slice()?;
    Ok(run(py, 1, |_| groups::groups(whole, &fields))?.into_pyarray(py))
}

#[pyfunction]
fn near_groups<'py>(
    py: Python<'py>,
    fields: Vec<TextsIn>,
    hashes: ArrayIn<u64>,
    threads: usize,
) -> PyResult<Array<'py, u64>> {
    let fields = fields.iter().map(|it| it.view()).collect::<Result<Vec<_>, _>>()?;
    let hashes = hashes.as_slice()?;
    Ok(run(py, threads, |pool| near::groups(&fields, hashes, pool))?.into_pyarray(py))
}

#[pyfunction]
fn near_bands<'py>(
    py: Python<'py>,
    fields: Vec<TextsIn>,
    threads: usize,
) -> PyResult<Array<'py, u32>> {
    let fields = fields.iter().map(|it| it.view()).collect::<Result<Vec<_>, _>>()?;
    Ok(run(py, threads, |pool| near::bands(&fields, pool))?.into_pyarray(py))
}

#[pyfunction]
fn text_openings<'py>(py: Python<'py>, texts: TextsIn) -> PyResult<Array<'py, u64>> {
    let texts = texts.view()?;
    Ok(run(py, 1, |_| Ok(groups::openings(texts)))?.into_pyarray(py))
}

/// Each question has as many of the `options` as its length says.
#[pyfunction]
fn shared_starts<'py>(
    py: Python<'py>,
    options: TextsIn,
    lengths: ArrayIn<i64>,
) -> PyResult<Array<'py, i64>> {
    let options = options.view()?;
    let mut options = options.iter();
    let shared =
        |&length: &i64| groups::shared_start(options.by_ref().take(length as usize)) as i64;
    Ok(PyArray1::from_iter(py, lengths.as_slice()?.iter().map(shared)))
}

#[pyfunction]
fn cross_validate_scores<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<'py, PyFeatures>>,
    scores: ArrayIn<f64>,
    order: ArrayIn<u32>,
    folds: ArrayIn<u8>,
    most_features: usize,
    threads: usize,
) -> PyResult<Array<'py, f64>> {
    let blocks: Vec<_> = blocks.iter().map(|block| &block.get().0).collect();
    let (scores, order, folds) = (scores.as_slice()?, order.as_slice()?, folds.as_slice()?);
    let found = run(py, threads, |pool| {
        let features = Features::joined(&blocks, order, most_features, pool)?;
        model::cross_validate_scores(&features, scores, order, folds, pool)
    })?;
    Ok(found.into_pyarray(py))
}

/// Returns two numbers for each row in each of two flat arrays. The first has the out-of-fold
/// probability of its own labels and the highest one, and the second its plain and balanced guess.
#[pyfunction]
fn cross_validate<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<'py, PyFeatures>>,
    labels: (LabelsIn, ArrayIn<f64>),
    order: ArrayIn<u32>,
    folds: ArrayIn<u8>,
    most_features: usize,
    threads: usize,
) -> PyResult<(Array<'py, f64>, Array<'py, u32>)> {
    let blocks: Vec<_> = blocks.iter().map(|block| &block.get().0).collect();
    let (order, folds) = (order.as_slice()?, folds.as_slice()?);
    let (labels, sizes) = (labels.0.view(order.len())?, labels.1.as_slice()?);
    let found = run(py, threads, |pool| {
        let features = Features::joined(&blocks, order, most_features, pool)?;
        model::cross_validate(&features, labels, sizes, order, folds, pool)
    })?;
    Ok((
        PyArray1::from_iter(
            py,
            found.iter().flat_map(|it| [it.probability, it.highest]).map(f64::from),
        ),
        PyArray1::from_iter(py, found.iter().flat_map(|it| [it.label, it.balanced_label])),
    ))
}

#[pyfunction]
fn z_filter<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<'py, PyFeatures>>,
    labels: LabelsIn,
    order: ArrayIn<u32>,
    top: usize,
) -> PyResult<Array<'py, bool>> {
    let blocks: Vec<_> = blocks.iter().map(|block| &block.get().0).collect();
    let order = order.as_slice()?;
    let labels = labels.view(order.len())?;
    let keep = run(py, 1, |pool| {
        let features = Features::joined(&blocks, order, usize::MAX, pool)?;
        filter::z_filter(&features, labels, order, top, pool)
    })?;
    Ok(keep.into_pyarray(py))
}
