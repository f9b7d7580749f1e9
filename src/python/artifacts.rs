//! Python bindings for the audit: tokenizing, counting, statistics and matching.

use std::sync::{Arc, Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, TextsIn, TextsOut, run, texts_out};
use crate::artifacts::counter::Counter;
use crate::artifacts::counts::Counts;
use crate::artifacts::lexicon::TokenRules;
use crate::artifacts::matches::Matcher;
use crate::artifacts::records::{KINDS, Records};
use crate::artifacts::source::{Labels, Rows, Tokens};
use crate::artifacts::statistics::{self, Contingency};
use crate::artifacts::table::{MEASURES, Wanted};
use crate::artifacts::tokenizer::Tokenizer;
use crate::artifacts::{Ticker, fingerprints, held_out, reader};
use crate::error::{Error, require};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ARTIFACT_MEASURES", MEASURES)?;
    module.add("COUNT_RECORD_KINDS", KINDS)?;
    module.add_class::<PyTokenizer>()?;
    module.add_class::<PyTokenRules>()?;
    module.add_class::<TokenCounter>()?;
    module.add_class::<TokenCounts>()?;
    module.add_function(wrap_pyfunction!(tokenizer_digest, module)?)?;
    module.add_function(wrap_pyfunction!(find_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(replace_tokens, module)?)?;
    module.add_function(wrap_pyfunction!(combine_fingerprints, module)?)?;
    module.add_function(wrap_pyfunction!(count_conflicts, module)?)?;
    module.add_function(wrap_pyfunction!(local_mutual_information, module)?)?;
    module.add_function(wrap_pyfunction!(artifact_scores, module)?)
}

#[pyclass(frozen, name = "Tokenizer", module = "crowdsift._core")]
pub struct PyTokenizer(Tokenizer);

#[pymethods]
impl PyTokenizer {
    /// Builds a tokenizer from the content of a `tokenizer.json`. Without one, it splits texts into
    /// Unicode words.
    #[new]
    fn new(py: Python<'_>, serialised: Option<&str>, special: Vec<String>) -> PyResult<Self> {
        let tokenizer = py.detach(|| match serialised {
            Some(json) => Tokenizer::from_json(json, &special),
            None => Tokenizer::words(&special),
        });
        Ok(Self(tokenizer?))
    }

    #[getter]
    fn is_native(&self) -> bool {
        matches!(self.0, Tokenizer::Native(_))
    }

    fn tokenize(&self, py: Python<'_>, texts: TextsIn) -> PyResult<Vec<Vec<String>>> {
        let texts = texts.view()?;
        run(py, 1, |pool| reader::tokenize(&self.0, texts.iter(), &Ticker::new(pool)))
    }
}

#[pyfunction]
fn tokenizer_digest(py: Python<'_>, serialised: &str) -> PyResult<String> {
    Ok(format!("{:032x}", py.detach(|| Tokenizer::digest(serialised))?))
}

#[pyclass(frozen, name = "TokenRules", module = "crowdsift._core")]
pub struct PyTokenRules(pub Arc<TokenRules>);

#[pymethods]
impl PyTokenRules {
    #[new]
    fn new(
        stopwords: Vec<String>,
        literal: bool,
        merged: Vec<String>,
        merged_name: String,
    ) -> Self {
        Self(Arc::new(TokenRules::new(stopwords, literal, merged, merged_name)))
    }
}

/// Either a tokenizer, or the tokens from a Python tokenizer with each text's offsets into them.
#[derive(FromPyObject)]
pub enum TokensIn<'py> {
    From(Bound<'py, PyTokenizer>),
    Given(ArrayIn<'py, i64>, TextsIn<'py>),
}

impl TokensIn<'_> {
    pub fn view(&self, texts: usize) -> PyResult<Tokens<'_>> {
        Ok(match self {
            Self::From(tokenizer) => Tokens::From(&tokenizer.get().0),
            Self::Given(offsets, tokens) => {
                let tokens = tokens.view()?;
                Tokens::Given(Rows::new(offsets.as_slice()?, texts, tokens.len())?, tokens)
            }
        })
    }
}

/// The label names, each text's offsets into the codes, and the codes.
#[derive(FromPyObject)]
pub struct LabelsIn<'py>(TextsIn<'py>, ArrayIn<'py, i64>, ArrayIn<'py, u32>);

impl LabelsIn<'_> {
    pub fn view(&self, texts: usize) -> PyResult<Labels<'_>> {
        Ok(Labels::new(self.0.view()?, self.1.as_slice()?, self.2.as_slice()?, texts)?)
    }
}

#[pyclass(frozen, module = "crowdsift._core")]
struct TokenCounter(Mutex<Option<Counter>>);

impl TokenCounter {
    fn take(&self) -> PyResult<Counter> {
        let counter = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(counter
            .ok_or_else(|| Error::Invalid("the counter is busy, failed or finished".into()))?)
    }
}

#[pymethods]
impl TokenCounter {
    #[new]
    fn new(rules: &PyTokenRules, ngrams: usize, thorough: bool) -> PyResult<Self> {
        Ok(Self(Mutex::new(Some(Counter::new(rules.0.clone(), ngrams, thorough)?))))
    }

    /// Counts a batch and returns its fingerprints.
    fn add<'py>(
        &self,
        py: Python<'py>,
        texts: TextsIn,
        tokens: TokensIn,
        labels: LabelsIn,
        threads: usize,
    ) -> PyResult<Array<'py, u64>> {
        let texts = texts.raw()?;
        let rows = texts.offsets().len() - 1;
        let (tokens, labels) = (tokens.view(rows)?, labels.view(rows)?);
        let mut counter = self.take()?;
        let prints = run(py, threads, |pool| counter.add(pool, texts, tokens, labels))?;
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(counter);
        Ok(prints.into_flattened().into_pyarray(py))
    }

    #[getter]
    fn nbytes(&self) -> usize {
        let counter = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        counter.as_ref().map_or(0, Counter::size_in_bytes)
    }

    fn finish(&self, py: Python<'_>, threads: usize) -> PyResult<TokenCounts> {
        let counter = self.take()?;
        run(py, threads, |pool| counter.finish(pool)).map(TokenCounts)
    }
}

type Lists<'py> = (Array<'py, i64>, Array<'py, u32>, TextsOut<'py>);
type ListsIn<'py> = (ArrayIn<'py, i64>, ArrayIn<'py, u32>, TextsIn<'py>);
type RecordsOut<'py> = (Array<'py, u8>, Lists<'py>, Lists<'py>, Array<'py, u64>, Array<'py, u64>);
type TableOut<'py> =
    (Array<'py, u32>, TextsOut<'py>, Array<'py, i64>, Array<'py, i64>, Array<'py, f64>);

#[pyclass(frozen, module = "crowdsift._core")]
struct TokenCounts(Counts);

#[pymethods]
impl TokenCounts {
    /// Rebuilds the counts from the result of `records`.
    #[new]
    fn new(
        py: Python<'_>,
        kinds: ArrayIn<u8>,
        tokens: ListsIn,
        labels: ListsIn,
        counts: ArrayIn<u64>,
        hashes: ArrayIn<u64>,
    ) -> PyResult<Self> {
        let records = Records {
            kinds: kinds.as_slice()?.to_vec(),
            token_offsets: tokens.0.as_slice()?.to_vec(),
            tokens: tokens.1.as_slice()?.to_vec(),
            label_offsets: labels.0.as_slice()?.to_vec(),
            labels: labels.1.as_slice()?.to_vec(),
            counts: counts.as_slice()?.to_vec(),
            hashes: hashes.as_slice()?.to_vec(),
        };
        let (tokens, labels) = (tokens.2.view()?, labels.2.view()?);
        run(py, 1, |pool| records.into_counts(tokens, labels, pool)).map(Self)
    }

    /// Returns the columns of the records: kinds, token lists, label lists, counts and hashes. Each
    /// column of lists is given as offsets, codes and names.
    fn records<'py>(&self, py: Python<'py>) -> RecordsOut<'py> {
        let records = py.detach(|| Records::of(&self.0));
        let lists = |offsets: Vec<i64>, codes: Vec<u32>, names| {
            (offsets.into_pyarray(py), codes.into_pyarray(py), texts_out(py, names))
        };
        (
            records.kinds.into_pyarray(py),
            lists(records.token_offsets, records.tokens, self.0.tokens.clone()),
            lists(records.label_offsets, records.labels, self.0.labels.clone()),
            records.counts.into_pyarray(py),
            records.hashes.into_pyarray(py),
        )
    }

    #[getter]
    fn n_texts(&self) -> u64 {
        self.0.texts
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.0.size_in_bytes()
    }

    fn labels<'py>(&self, py: Python<'py>) -> (TextsOut<'py>, Array<'py, i64>) {
        let counts = self.0.label_texts.iter().map(|&count| count as i64);
        (texts_out(py, self.0.labels.clone()), PyArray1::from_iter(py, counts))
    }

    fn rows_by_label(&self) -> Vec<u64> {
        self.0.rows_by_label()
    }

    fn token_share(&self, token: &str) -> f64 {
        held_out::token_share(&self.0, token)
    }

    fn merge(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        run(py, 1, |pool| self.0.merge(&other.0, pool)).map(Self)
    }

    /// Returns the table's columns: label codes, tokens, counts, token counts, and all measures
    /// concatenated into one array.
    #[pyo3(signature = (min_count, top, threads, reference=None, most_p=1.0, labels=None))]
    #[allow(clippy::too_many_arguments)]
    fn table<'py>(
        &self,
        py: Python<'py>,
        min_count: u64,
        top: Option<usize>,
        threads: usize,
        reference: Option<u32>,
        most_p: f64,
        labels: Option<(u32, u32)>,
    ) -> PyResult<TableOut<'py>> {
        let (first, end) = labels.unwrap_or((0, u32::MAX));
        let wanted = Wanted { min_count, top, most_p, labels: first..end };
        let table = run(py, threads, |pool| self.0.table(&wanted, reference, pool))?;
        Ok((
            table.labels.into_pyarray(py),
            texts_out(py, table.tokens),
            table.counts.into_pyarray(py),
            table.token_counts.into_pyarray(py),
            table.measures.into_pyarray(py),
        ))
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        label: &str,
        threads: usize,
    ) -> PyResult<(TextsOut<'py>, Array<'py, f64>)> {
        let (tokens, scores) = run(py, threads, |pool| self.0.scores(label, pool))?;
        Ok((texts_out(py, tokens), scores.into_pyarray(py)))
    }

    /// Returns the number of held-out texts, how many the artifacts label correctly, and how many
    /// the most frequent label gets right.
    fn predict(
        &self,
        py: Python<'_>,
        ngrams: usize,
        min_count: u64,
        top: usize,
        threads: usize,
    ) -> PyResult<(u64, u64, u64)> {
        let found =
            run(py, threads, |pool| held_out::predict(&self.0, ngrams, min_count, top, pool))?;
        Ok((found.texts, found.right_by_artifacts, found.right_by_majority))
    }
}

/// Returns four numbers for each match, in one flat array: the text's row, the gram's position in
/// `wanted`, and the start and end of the match.
#[pyfunction]
fn find_tokens<'py>(
    py: Python<'py>,
    texts: TextsIn,
    tokens: TokensIn,
    rules: &PyTokenRules,
    wanted: TextsIn,
    threads: usize,
) -> PyResult<Array<'py, i64>> {
    let texts = texts.view()?;
    let matcher = Matcher::new(tokens.view(texts.len())?, &rules.0, wanted.view()?);
    let examples = run(py, threads, |pool| matcher.examples(texts, pool))?;
    let fields = examples.iter().flat_map(|e| [e.row, e.wanted as usize, e.span.start, e.span.end]);
    Ok(PyArray1::from_iter(py, fields.map(|field| field as i64)))
}

#[pyfunction]
fn replace_tokens<'py>(
    py: Python<'py>,
    texts: TextsIn,
    tokens: TokensIn,
    rules: &PyTokenRules,
    wanted: TextsIn,
    replacement: &str,
    threads: usize,
) -> PyResult<TextsOut<'py>> {
    let texts = texts.view()?;
    let matcher = Matcher::new(tokens.view(texts.len())?, &rules.0, wanted.view()?);
    Ok(texts_out(py, run(py, threads, |pool| matcher.replace(texts, replacement, pool))?))
}

#[pyfunction]
#[pyo3(signature = (prints, threads=1))]
fn combine_fingerprints<'py>(
    py: Python<'py>,
    prints: ArrayIn<u64>,
    threads: usize,
) -> PyResult<Array<'py, u64>> {
    let prints = prints.as_slice()?.as_chunks().0.to_vec();
    Ok(run(py, threads, |pool| fingerprints::combine(pool, prints))?
        .into_flattened()
        .into_pyarray(py))
}

#[pyfunction]
fn count_conflicts(prints: ArrayIn<u64>) -> PyResult<usize> {
    Ok(fingerprints::count_conflicts(prints.as_slice()?.as_chunks().0))
}

#[pyfunction]
fn local_mutual_information<'py>(
    py: Python<'py>,
    both: ArrayIn<f64>,
    token: ArrayIn<f64>,
    label: ArrayIn<f64>,
    texts: f64,
) -> PyResult<Array<'py, f64>> {
    let (both, token, label) = (both.as_slice()?, token.as_slice()?, label.as_slice()?);
    require(both.len() == token.len() && both.len() == label.len(), "columns of one length")?;
    let pair =
        |at: usize| Contingency { both: both[at], token: token[at], label: label[at], texts };
    Ok(PyArray1::from_iter(py, (0..both.len()).map(|at| pair(at).lmi())))
}

#[pyfunction]
fn artifact_scores<'py>(py: Python<'py>, lmi: ArrayIn<f64>) -> PyResult<Array<'py, f64>> {
    Ok(statistics::scores(lmi.as_slice()?).into_pyarray(py))
}
