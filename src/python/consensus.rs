//! The passes of Consensus.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, CodesIn, TextsIn, TextsOut, run, texts_out};
use crate::aggregate::consensus::corpus::Corpus;
use crate::aggregate::consensus::explain::{Examples, Explanation};
use crate::aggregate::consensus::model::Model;
use crate::aggregate::consensus::passes::{self, PassOutput};
use crate::aggregate::consensus::shard::Shard;
use crate::aggregate::consensus::{evidence, features, risk};
use crate::error::{Error, Result};
use crate::memory::with_room;
use crate::parallel::Pool;
use crate::ragged::TextsBuf;

type Table<'py> = ArrayIn<'py, u64>;

/// The job's table, and that of the past.
#[derive(FromPyObject)]
struct CorpusIn<'py>(Table<'py>, Table<'py>);

impl CorpusIn<'_> {
    fn view(&self) -> PyResult<Corpus<'_>> {
        Ok(Corpus::new(self.0.as_slice()?, self.1.as_slice()?)?)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("EVIDENCE_NAMES", evidence::NAMES)?;
    module.add("EVIDENCE_SCALE", evidence::SCALE)?;
    module.add("CANDIDATE_FEATURES", features::NAMES)?;
    module.add("RISK_FEATURES", risk::NAMES)?;
    module.add_class::<ConsensusModel>()?;
    module.add_function(wrap_pyfunction!(build_corpus, module)?)?;
    module.add_function(wrap_pyfunction!(consensus_compare, module)?)?;
    module.add_function(wrap_pyfunction!(consensus_first_vote, module)?)?;
    module.add_function(wrap_pyfunction!(consensus_decide, module)?)?;
    module.add_function(wrap_pyfunction!(consensus_explain, module)?)?;
    module.add_function(wrap_pyfunction!(consensus_examples, module)?)
}

#[pyclass(frozen, module = "crowdsift._core")]
struct ConsensusModel(Model);

#[pymethods]
impl ConsensusModel {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        Ok(Self(Model::from_json(json)?))
    }
}

#[derive(FromPyObject)]
struct ShardIn<'py> {
    texts: TextsIn<'py>,
    tasks: CodesIn<'py>,
    workers: ArrayIn<'py, u32>,
    weights: ArrayIn<'py, f32>,
    truth_of_task: ArrayIn<'py, u32>,
    truths: TextsIn<'py>,
    profiles: ArrayIn<'py, f32>,
    corpus_share: f64,
    selects: bool,
    blanks_vote: bool,
    as_sentence: bool,
    marks_doubt: bool,
    threads: usize,
}

impl ShardIn<'_> {
    fn run<T: Send>(&self, pass: impl FnOnce(&Pool, &Shard) -> Result<T> + Send) -> PyResult<T> {
        let profiles = bytemuck::try_cast_slice(self.profiles.as_slice()?);
        let shard = Shard {
            texts: self.texts.view()?,
            groups: &self.tasks.groups()?,
            workers: self.workers.as_slice()?,
            weights: self.weights.as_slice()?,
            truth_of_task: self.truth_of_task.as_slice()?,
            truths: self.truths.view()?,
            profiles: profiles
                .map_err(|_| Error::Invalid("expected whole rows of profiles".into()))?,
            corpus_share: self.corpus_share,
            selects: self.selects,
            blanks_vote: self.blanks_vote,
            as_sentence: self.as_sentence,
            marks_doubt: self.marks_doubt,
        };
        run(self.workers.py(), self.threads, |pool| pass(pool, &shard))
    }
}

/// The sums of each worker, flattened.
fn total_evidence(shard: &Shard, parts: &[PassOutput]) -> Vec<i64> {
    let mut totals = vec![[0; evidence::NAMES.len()]; shard.profiles.len()];
    for (worker, sums) in parts.iter().flat_map(|part| &part.evidence) {
        totals[*worker as usize]
            .iter_mut()
            .zip(sums)
            .for_each(|(total, &sum)| *total += i64::from(sum));
    }
    totals.into_flattened()
}

#[pyfunction]
fn build_corpus<'py>(
    py: Python<'py>,
    sorted_occurrences: Table<'py>,
    repeats: ArrayIn<'py, u32>,
) -> PyResult<Array<'py, u64>> {
    let (occurrences, repeats) = (sorted_occurrences.as_slice()?, repeats.as_slice()?);
    Ok(run(py, 1, |_| Corpus::build(occurrences, repeats))?.into_pyarray(py))
}

/// The workers' evidence and the corpus occurrences.
#[pyfunction]
fn consensus_compare<'py>(
    py: Python<'py>,
    shard: ShardIn<'py>,
) -> PyResult<(Array<'py, i64>, Array<'py, u64>)> {
    let (evidence, occurrences) = shard.run(|pool, shard| {
        let parts = passes::compare_answers(pool, shard)?;
        let mut occurrences = with_room(parts.iter().map(|part| part.occurrences.len()).sum())?;
        parts.iter().for_each(|part| occurrences.extend(&part.occurrences));
        Ok((total_evidence(shard, &parts), occurrences))
    })?;
    Ok((evidence.into_pyarray(py), occurrences.into_pyarray(py)))
}

#[pyfunction]
fn consensus_first_vote<'py>(py: Python<'py>, shard: ShardIn<'py>) -> PyResult<Array<'py, i64>> {
    Ok(shard
        .run(|pool, shard| Ok(total_evidence(shard, &passes::first_vote(pool, shard)?)))?
        .into_pyarray(py))
}

/// The workers' evidence, and each task's text, its marked text if that was asked for, and its
/// confidence.
#[pyfunction]
fn consensus_decide<'py>(
    py: Python<'py>,
    shard: ShardIn<'py>,
    corpus: CorpusIn<'py>,
    model: &ConsensusModel,
) -> PyResult<(Array<'py, i64>, [TextsOut<'py>; 2], Array<'py, f32>)> {
    let corpus = corpus.view()?;
    let (evidence, texts, confidences) = shard.run(|pool, shard| {
        let parts = passes::decide(pool, shard, corpus, &model.0)?;
        let mut texts: [TextsBuf; 2] = Default::default();
        for part in &parts {
            texts[0].append(&part.texts);
            texts[1].append(&part.marked);
        }
        let confidences: Vec<f32> =
            parts.iter().flat_map(|part| &part.confidences).copied().collect();
        Ok((total_evidence(shard, &parts), texts, confidences))
    })?;
    Ok((evidence.into_pyarray(py), texts.map(|it| texts_out(py, it)), confidences.into_pyarray(py)))
}

/// The lists of an [`Explanation`].
#[pyfunction]
fn consensus_explain<'py>(
    py: Python<'py>,
    shard: ShardIn<'py>,
    task: usize,
    corpus: CorpusIn<'py>,
    model: &ConsensusModel,
) -> PyResult<Bound<'py, PyAny>> {
    let corpus = corpus.view()?;
    let Explanation { answers, words, candidates } =
        shard.run(|pool, shard| shard.explain(pool, task, corpus, &model.0))?;
    Ok((answers, words, candidates).into_pyobject(py)?.into_any())
}

/// The arrays of all [`Examples`], flattened.
#[pyfunction]
fn consensus_examples<'py>(
    py: Python<'py>,
    shard: ShardIn<'py>,
    corpus: CorpusIn<'py>,
    model: Option<&ConsensusModel>,
) -> PyResult<(Array<'py, f32>, Array<'py, u32>, Array<'py, f32>)> {
    let (corpus, mut all) = (corpus.view()?, Examples::default());
    for part in
        shard.run(|pool, shard| shard.examples(pool, corpus, model.map(|model| &model.0)))?
    {
        all.candidates.extend(part.candidates);
        all.labels.extend(part.labels);
        all.risks.extend(part.risks);
    }
    Ok((all.candidates.into_pyarray(py), all.labels.into_pyarray(py), all.risks.into_pyarray(py)))
}
