//! Ratings, spans and rankings.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, CodesIn, run};
use crate::aggregate::lists::Lists;
use crate::aggregate::rankings::{self, Rankings};
use crate::aggregate::ratings::{self, Ratings, Scale};
use crate::aggregate::repeats;
use crate::aggregate::spans::{Model, Spans};
use crate::error::require;
use crate::parallel::ranges;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HISTOGRAM_SHIFT", ratings::SHIFT)?;
    module.add("MOST_RANKED", rankings::MOST_ITEMS)?;
    module.add_function(wrap_pyfunction!(count_same, module)?)?;
    module.add_function(wrap_pyfunction!(sort_ratings, module)?)?;
    module.add_function(wrap_pyfunction!(survey_ratings, module)?)?;
    module.add_function(wrap_pyfunction!(weigh_ratings, module)?)?;
    module.add_function(wrap_pyfunction!(judge_rankings, module)?)?;
    module.add_function(wrap_pyfunction!(order_rankings, module)?)?;
    module.add_function(wrap_pyfunction!(ranking_distances, module)?)?;
    module.add_function(wrap_pyfunction!(overlapping_labels, module)?)?;
    module.add_function(wrap_pyfunction!(count_spans, module)?)?;
    module.add_function(wrap_pyfunction!(mark_spans, module)?)
}

type Floats<'py> = Array<'py, f64>;
type Codes<'py> = Array<'py, u32>;
type FloatsIn<'py> = ArrayIn<'py, f64>;
type NumbersIn<'py> = ArrayIn<'py, u32>;

#[pyfunction]
fn count_same<'py>(py: Python<'py>, tasks: CodesIn, codes: CodesIn) -> PyResult<Codes<'py>> {
    let (tasks, codes) = (tasks.groups()?, codes.view()?);
    Ok(run(py, 1, |_| repeats::count_same(&tasks, codes))?.into_pyarray(py))
}

#[pyfunction]
fn sort_ratings<'py>(tasks: CodesIn, values: FloatsIn<'py>) -> PyResult<(Codes<'py>, Codes<'py>)> {
    let (py, tasks, values) = (values.py(), tasks.groups()?, values.as_slice()?);
    let (starts, rows) = run(py, 1, |_| ratings::sorted(tasks, values))?;
    Ok((starts.into_pyarray(py), rows.into_pyarray(py)))
}

/// The fields of [`Ratings`].
#[derive(FromPyObject)]
struct RatingsIn<'py>(NumbersIn<'py>, FloatsIn<'py>, NumbersIn<'py>, FloatsIn<'py>, FloatsIn<'py>);

impl RatingsIn<'_> {
    fn view(&self) -> PyResult<Ratings<'_>> {
        let (starts, values, workers) =
            (self.0.as_slice()?, self.1.as_slice()?, self.2.as_slice()?);
        Ok(Ratings {
            starts,
            values,
            workers,
            weights: self.3.as_slice()?,
            truths: self.4.as_slice()?,
        })
    }
}

#[pyfunction]
fn survey_ratings<'py>(py: Python<'py>, ratings: RatingsIn) -> PyResult<(Floats<'py>, [f64; 2])> {
    let ratings = ratings.view()?;
    let (counts, ends) = run(py, 1, |_| ratings.survey())?;
    Ok((counts.into_pyarray(py), ends))
}

/// Takes the fields of [`Scale`], and gives those of [`ratings::Weighed`].
#[pyfunction]
fn weigh_ratings<'py>(
    ratings: RatingsIn,
    scale: (f64, f64, bool, [f64; 2], f64),
    precisions: FloatsIn<'py>,
    is_last: bool,
    threads: usize,
) -> PyResult<(Floats<'py>, Floats<'py>, [f64; 2], [f64; 2])> {
    let (py, ratings, precisions) = (precisions.py(), ratings.view()?, precisions.as_slice()?);
    let (reach, most_noise, is_relative, plausible, range) = scale;
    let scale = Scale { reach, most_noise, is_relative, plausible, range };
    let found = run(py, threads, |pool| ratings.weigh(pool, scale, precisions, is_last))?;
    Ok((found.by_worker.into_pyarray(py), found.by_task.into_pyarray(py), found.noise, found.ends))
}

/// Each row's task, worker and weight, the offsets of its items, and some arrays by item.
#[derive(FromPyObject)]
struct ListsIn<'py>(
    CodesIn<'py>,
    NumbersIn<'py>,
    FloatsIn<'py>,
    NumbersIn<'py>,
    Vec<NumbersIn<'py>>,
);

impl ListsIn<'_> {
    fn view<const COLUMNS: usize>(&self) -> PyResult<(Lists<'_>, [&[u32]; COLUMNS])> {
        require(self.4.len() == COLUMNS, "all arrays by item")?;
        let mut columns = [&[][..]; COLUMNS];
        for (column, array) in columns.iter_mut().zip(&self.4) {
            *column = array.as_slice()?;
        }
        let (workers, weights, offsets) =
            (self.1.as_slice()?, self.2.as_slice()?, self.3.as_slice()?);
        Ok((Lists { tasks: self.0.groups()?, workers, weights, offsets }, columns))
    }

    fn rankings(&self) -> PyResult<Rankings<'_>> {
        self.view().map(|(lists, [items, ranks])| Rankings { lists, items, ranks })
    }

    fn spans(&self) -> PyResult<Spans<'_>> {
        self.view().map(|(lists, [labels, starts, ends])| Spans { lists, starts, ends, labels })
    }
}

#[pyfunction]
fn judge_rankings<'py>(
    lists: ListsIn,
    skills: FloatsIn<'py>,
    threads: usize,
) -> PyResult<Floats<'py>> {
    let (py, rankings, skills) = (skills.py(), lists.rankings()?, skills.as_slice()?);
    Ok(run(py, threads, |pool| rankings.judge(pool, skills))?.into_pyarray(py))
}

/// The fields of [`rankings::Ordered`].
#[pyfunction]
fn order_rankings<'py>(
    lists: ListsIn,
    skills: FloatsIn<'py>,
    omission: f64,
    is_borda: bool,
    threads: usize,
) -> PyResult<([Codes<'py>; 3], Floats<'py>)> {
    let (py, rankings, skills) = (skills.py(), lists.rankings()?, skills.as_slice()?);
    let found = run(py, threads, |pool| rankings.order(pool, skills, omission, is_borda))?;
    let lists = [found.lengths, found.items, found.ranks].map(|it| it.into_pyarray(py));
    Ok((lists, found.confidences.into_pyarray(py)))
}

#[pyfunction]
fn ranking_distances<'py>(
    offsets: NumbersIn<'py>,
    ranks: NumbersIn,
    others: NumbersIn,
    threads: usize,
) -> PyResult<Floats<'py>> {
    let (py, offsets) = (offsets.py(), offsets.as_slice()?);
    let (ranks, others) = (ranks.as_slice()?, others.as_slice()?);
    let is_whole = offsets.last() == Some(&(ranks.len() as u32)) && ranks.len() == others.len();
    require(is_whole && offsets.is_sorted(), "offsets that span the items")?;
    let distance = |row: usize| {
        let items = offsets[row] as usize..offsets[row + 1] as usize;
        rankings::distance(&ranks[items.clone()], &others[items])
    };
    let parts = run(py, threads, |pool| {
        pool.map(ranges(offsets.len() - 1, 1024), |rows| Ok(Vec::from_iter(rows.map(distance))))
    })?;
    Ok(parts.concat().into_pyarray(py))
}

#[pyfunction]
fn overlapping_labels<'py>(py: Python<'py>, lists: ListsIn) -> PyResult<Codes<'py>> {
    let spans = lists.spans()?;
    Ok(run(py, 1, |_| spans.overlapping_labels())?.into_pyarray(py))
}

/// The fields of [`Model`].
#[derive(FromPyObject)]
struct ModelIn<'py>(FloatsIn<'py>, usize, NumbersIn<'py>, FloatsIn<'py>, NumbersIn<'py>);

impl ModelIn<'_> {
    fn view(&self) -> PyResult<Model<'_>> {
        let (table, class_count) = (self.0.as_slice()?, self.1);
        let (classes, shares, layers) =
            (self.2.as_slice()?, self.3.as_slice()?, self.4.as_slice()?);
        Ok(Model { table, class_count, classes, shares, layers })
    }
}

#[pyfunction]
fn count_spans<'py>(
    py: Python<'py>,
    lists: ListsIn,
    model: ModelIn,
    threads: usize,
) -> PyResult<Floats<'py>> {
    let (spans, model) = (lists.spans()?, model.view()?);
    Ok(run(py, threads, |pool| spans.count(pool, &model))?.into_pyarray(py))
}

/// Each task's number of spans, and their labels, starts and ends. Then their confidences, and how
/// many true spans each task is expected to have.
#[pyfunction]
fn mark_spans<'py>(
    py: Python<'py>,
    lists: ListsIn,
    model: Option<ModelIn>,
    threads: usize,
) -> PyResult<([Codes<'py>; 4], [Floats<'py>; 2])> {
    let (spans, model) = (lists.spans()?, model.as_ref().map(ModelIn::view).transpose()?);
    let found = run(py, threads, |pool| spans.mark(pool, model.as_ref()))?;
    let (labels, starts, ends, confidences): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        found.spans.iter().map(|(it, sure)| (it.label, it.start, it.end, *sure)).collect();
    let numbers = [found.lengths, labels, starts, ends].map(|it| it.into_pyarray(py));
    Ok((numbers, [confidences, found.expected].map(|it| it.into_pyarray(py))))
}
