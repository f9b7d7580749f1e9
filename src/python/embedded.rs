//! Closest to average, RASA and HRRASA.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::convert::{Array, ArrayIn, CodesIn, TextsIn, run};
use super::vectors::{Vectors, new_array, with_rows};
use crate::aggregate::centre::{self, Given};
use crate::aggregate::local_skill::{self, LocalSkill};
use crate::aggregate::pairs::Sums;
use crate::aggregate::rasa::skills::{Iteration, Skills};
use crate::aggregate::{closest, rasa};
use crate::text::gleu::Reference;

type Floats<'py> = ArrayIn<'py, f64>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Vectors>()?;
    module.add_class::<Rasa>()?;
    module.add_function(wrap_pyfunction!(closest_scores, module)?)?;
    module.add_function(wrap_pyfunction!(iterate_skills, module)?)?;
    module.add_function(wrap_pyfunction!(winners, module)?)?;
    module.add_function(wrap_pyfunction!(check_pair_limit, module)?)?;
    module.add_function(wrap_pyfunction!(mean_gleu, module)?)
}

/// For each task its row among the given centres, and those centres, flattened.
#[derive(FromPyObject)]
struct GivenIn<'py>(ArrayIn<'py, u32>, Floats<'py>);

impl GivenIn<'_> {
    fn view(&self) -> PyResult<Given<'_>> {
        Ok(Given { row_of_task: self.0.as_slice()?, vectors: self.1.as_slice()? })
    }
}

/// The centres and each row's score.
#[pyfunction]
fn closest_scores<'py>(
    py: Python<'py>,
    vectors: &Vectors,
    tasks: CodesIn<'py>,
    given: GivenIn<'py>,
    distance: &str,
    threads: usize,
) -> PyResult<(Bound<'py, PyAny>, Array<'py, f64>, bool)> {
    let (groups, given, distance) = (tasks.groups()?, given.view()?, distance.parse()?);
    let shape = [groups.len(), vectors.dimensions];
    let (centres, (scores, has_zeros)) =
        with_rows!(py, vectors, |rows| new_array(py, &shape, |centres| {
            run(py, threads, |pool| closest::scores(pool, rows, &groups, given, distance, centres))
        }))?;
    Ok((centres, scores.into_pyarray(py), has_zeros))
}

#[pyfunction]
fn winners<'py>(py: Python<'py>, tasks: CodesIn<'py>, scores: Floats) -> PyResult<Array<'py, u32>> {
    let (groups, scores) = (tasks.groups()?, scores.as_slice()?);
    Ok(run(py, 1, |_| centre::winners(&groups, scores))?.into_pyarray(py))
}

#[pyfunction]
fn check_pair_limit(tasks: CodesIn<'_>) -> PyResult<()> {
    Ok(local_skill::check_task_sizes(&tasks.groups()?)?)
}

#[pyfunction]
fn mean_gleu<'py>(
    py: Python<'py>,
    texts: TextsIn<'py>,
    tasks: CodesIn<'py>,
    workers: CodesIn<'py>,
    against_characters: bool,
    threads: usize,
) -> PyResult<Array<'py, f64>> {
    let (texts, groups, (workers, _)) = (texts.view()?, tasks.groups()?, workers.view()?);
    let reference = if against_characters { Reference::Characters } else { Reference::Words };
    let means =
        run(py, threads, |pool| local_skill::mean_gleu(pool, texts, &groups, workers, reference))?;
    Ok(means.into_pyarray(py))
}

#[derive(FromPyObject)]
struct IterationIn<'py>(Floats<'py>, usize, f64);

impl IterationIn<'_> {
    fn view(&self) -> PyResult<Iteration<'_>> {
        Ok(Iteration { prior: self.0.as_slice()?, most_steps: self.1, tolerance: self.2 })
    }
}

/// The last skills, those before them, and the losses.
type SkillsOut<'py> = ([Array<'py, f64>; 2], Vec<f64>);

fn skills_out(py: Python<'_>, (skills, losses): (Skills, Vec<f64>)) -> SkillsOut<'_> {
    (skills.map(|it| it.to_pyarray(py)), losses)
}

/// Runs RASA's loop. `step(skills, previous)` gives the sum of [`Rasa::step`] over all shards.
#[pyfunction]
fn iterate_skills<'py>(
    iteration: IterationIn<'py>,
    step: &Bound<'py, PyAny>,
) -> PyResult<SkillsOut<'py>> {
    let py = step.py();
    let found = iteration.view()?.run(|[skills, previous]| -> PyResult<Sums> {
        let sums = step.call1((skills.to_pyarray(py), previous.to_pyarray(py)))?;
        let (distances, moved, size): (Floats, _, _) = sums.extract()?;
        Ok(Sums { distances: distances.as_slice()?.to_vec(), moved, size })
    })?;
    Ok(skills_out(py, found))
}

#[pyclass(frozen, module = "crowdsift._core")]
struct Rasa(rasa::Rasa);

#[pymethods]
impl Rasa {
    #[staticmethod]
    fn prepare(
        py: Python<'_>,
        vectors: &Vectors,
        tasks: CodesIn<'_>,
        workers: CodesIn<'_>,
        truths: GivenIn<'_>,
        local_skill: Option<(f64, Floats<'_>)>,
        threads: usize,
    ) -> PyResult<(Self, bool)> {
        let (groups, truths) = (&tasks.groups()?, truths.view()?);
        let (workers, worker_count) = workers.view()?;
        let local_skill = match &local_skill {
            Some((weight, term)) => {
                Some(LocalSkill { embedding_weight: *weight, output_term: term.as_slice()? })
            }
            None => None,
        };
        let prepared = with_rows!(py, vectors, |vectors| {
            let answers =
                rasa::Answers { vectors, groups, workers, worker_count, truths, local_skill };
            run(py, threads, |pool| rasa::Rasa::prepare(pool, &answers))
        });
        prepared.map(|(rasa, has_zeros)| (Self(rasa), has_zeros))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, stored: &[u8]) -> PyResult<Self> {
        run(py, 1, |_| rasa::Rasa::from_bytes(stored)).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &run(py, 1, |_| self.0.to_bytes())?))
    }

    fn direct_rows<'py>(&self, py: Python<'py>) -> Array<'py, u32> {
        self.0.direct_rows().into_pyarray(py)
    }

    fn answer_counts<'py>(&self, py: Python<'py>) -> Array<'py, i64> {
        self.0.answer_counts().into_pyarray(py)
    }

    fn local_skills<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.0.local_skills().to_vec().into_pyarray(py)
    }

    /// Each worker's distances, how far the centres moved, and their size.
    fn step<'py>(
        &self,
        py: Python<'py>,
        direct: &Vectors,
        skills: Floats<'py>,
        previous: Floats<'py>,
        threads: usize,
    ) -> PyResult<(Array<'py, f64>, f64, f64)> {
        let skills = [skills.as_slice()?.into(), previous.as_slice()?.into()];
        let sums = with_rows!(py, direct, |rows| {
            run(py, threads, |pool| self.0.with_steps(pool, rows, |step| step(skills)))
        })?;
        Ok((sums.distances.into_pyarray(py), sums.moved, sums.size))
    }

    /// [`iterate_skills`] for a job that has this one shard.
    fn iterate<'py>(
        &self,
        py: Python<'py>,
        direct: &Vectors,
        iteration: IterationIn<'py>,
        threads: usize,
    ) -> PyResult<SkillsOut<'py>> {
        let iteration = iteration.view()?;
        let found = with_rows!(py, direct, |rows| {
            run(py, threads, |pool| self.0.with_steps(pool, rows, |step| iteration.run(step)))
        })?;
        Ok(skills_out(py, found))
    }

    /// Each task's winning row, and each row's score and closeness to its centre.
    fn finish<'py>(
        &self,
        py: Python<'py>,
        direct: &Vectors,
        skills: Floats<'py>,
        with_closeness: bool,
        threads: usize,
    ) -> PyResult<(Array<'py, u32>, Array<'py, f64>, Array<'py, f64>)> {
        let skills = skills.as_slice()?;
        let rasa::Outcome { winners, scores, closeness } = with_rows!(py, direct, |rows| {
            run(py, threads, |pool| self.0.finish(pool, rows, skills, with_closeness))
        })?;
        Ok((winners.into_pyarray(py), scores.into_pyarray(py), closeness.into_pyarray(py)))
    }

    fn centres<'py>(
        &self,
        py: Python<'py>,
        vectors: &Vectors,
        truths: GivenIn<'py>,
        skills: Floats<'py>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (truths, skills) = (truths.view()?, skills.as_slice()?);
        let shape = [self.0.task_count(), vectors.dimensions];
        let (centres, ()) = with_rows!(py, vectors, |rows| new_array(py, &shape, |centres| {
            run(py, threads, |pool| self.0.centres(pool, rows, truths, skills, centres))
        }))?;
        Ok(centres)
    }
}
