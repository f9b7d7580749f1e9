//! GLAD (Whitehill et al. 2009). An answer is right with the probability σ(α exp β), where α is its
//! worker's ability and β says how easy its task is.
//!
//! Given the abilities, the tasks are independent. So each pass fits every β anew, and nothing has
//! to be kept for a task between passes.

use std::ops::Range;

use super::judgments::{Judgments, Labels};
use super::rows::add_to;
use super::softmax::{LEAST_LOG, exp, softmax};
use crate::error::{Result, require};
use crate::memory::{make_room, zeros};
use crate::parallel::Pool;
use crate::simd::{Arch, vectorised};

/// The rounds of EM for one task's β.
const TASK_ROUNDS: usize = 4;

#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    pub labels: Labels<'a>,
    pub log_priors: &'a [f64],
    /// By pair: its worker's α.
    pub abilities: &'a [f64],
    /// By task: the mean of its β's normal prior.
    pub prior_betas: &'a [f64],
}

#[derive(Default)]
pub struct Found {
    /// By pair: the first derivative of the expected log likelihood by α, and minus the second.
    pub slopes: Vec<f64>,
    pub curvatures: Vec<f64>,
    /// The log likelihood, with the log density of each β but for its constant.
    pub objective: f64,
    /// By task, if they were asked for: β, and a row of probabilities.
    pub betas: Vec<f64>,
    pub probabilities: Vec<f64>,
}

#[derive(Default)]
struct Task {
    /// By answer: its pair, label, weight and α, and the probability that it is right.
    answers: Vec<(usize, usize, f64)>,
    abilities: Vec<f64>,
    right: Vec<f64>,
    posterior: Vec<f64>,
}

impl Task {
    /// Sets `right` and `posterior`, and gives the log of the posterior's total before scaling.
    #[inline(always)]
    fn expect(&mut self, log_priors: &[f64], log_others: f64, ease: f64) -> f64 {
        self.right.resize(self.abilities.len(), 0.0);
        for (right, ability) in self.right.iter_mut().zip(&self.abilities) {
            *right = 1.0 / (1.0 + exp((-ability * ease).clamp(LEAST_LOG, -LEAST_LOG)));
        }
        log_priors.clone_into(&mut self.posterior);
        for (&(_, label, weight), ability) in self.answers.iter().zip(&self.abilities) {
            self.posterior[label] += weight * (ability * ease + log_others);
        }
        let ([top], [total]) = softmax(self.posterior.as_chunks_mut().0);
        top + libm::log(total)
    }

    /// For each answer: its pair, and the two derivatives by the argument of σ.
    #[inline(always)]
    fn derivatives(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        self.answers.iter().zip(&self.right).map(|(&(pair, label, weight), right)| {
            (pair, weight * (self.posterior[label] - right), weight * right * (1.0 - right))
        })
    }
}

#[inline(always)]
fn fit_tasks(
    judgments: &Judgments,
    parameters: Parameters,
    given: &[u32],
    tasks: Range<usize>,
    keeps_tasks: bool,
) -> Result<Found> {
    let Parameters { labels, log_priors, abilities, prior_betas } = parameters;
    let log_others = libm::log((labels.count as f64 - 1.0).max(1.0));
    let (slopes, curvatures) = (zeros(given.len())?, zeros(given.len())?);
    let (mut found, mut own) = (Found { slopes, curvatures, ..Found::default() }, Task::default());
    for task in tasks {
        own.answers.clear();
        own.abilities.clear();
        judgments.by_task().answers(task).each(|pair, weight| {
            own.answers.push((pair, given[pair] as usize, weight));
            own.abilities.push(abilities[pair]);
        });
        let ease_of = |beta: f64| exp(beta.clamp(-50.0, 50.0));
        let mut beta = prior_betas[task];
        for _ in 1..TASK_ROUNDS {
            let ease = ease_of(beta);
            own.expect(log_priors, log_others, ease);
            let (mut slope, mut curvature) = (prior_betas[task] - beta, 1.0);
            for ((_, first, second), ability) in own.derivatives().zip(&own.abilities) {
                let argument = ability * ease;
                slope += first * argument;
                curvature += second * argument * argument + (-first * argument).max(0.0);
            }
            beta += (slope / curvature).clamp(-1.0, 1.0);
        }
        let ease = ease_of(beta);
        found.objective += own.expect(log_priors, log_others, ease);
        found.objective -= 0.5 * (beta - prior_betas[task]).powi(2);
        for (pair, first, second) in own.derivatives() {
            found.slopes[pair] += first * ease;
            found.curvatures[pair] += second * ease * ease;
        }
        // The scores above are relative to a task whose answers are all wrong.
        for ((&(.., weight), ability), &right) in
            own.answers.iter().zip(&own.abilities).zip(&own.right)
        {
            found.objective += weight * (libm::log(right) - ability * ease - log_others);
        }
        if keeps_tasks {
            make_room(&mut found.probabilities, labels.count)?;
            found.betas.push(beta);
            found.probabilities.extend(&own.posterior);
        }
    }
    Ok(found)
}

/// Fewer answers than this are not worth a thread.
const LEAST_PART: usize = 1 << 15;

/// One pass over all tasks, or over `kept` tasks, whose own results are then given too.
pub fn pass(
    pool: &Pool,
    judgments: &Judgments,
    parameters: Parameters,
    kept: Option<Range<usize>>,
) -> Result<Found> {
    let given = judgments.labels(parameters.labels)?;
    require(parameters.abilities.len() == given.len(), "an ability for each pair")?;
    require(parameters.log_priors.len() == parameters.labels.count, "a prior for each label")?;
    require(parameters.prior_betas.len() == judgments.tasks(), "a prior for each task")?;
    let wanted = kept.clone().unwrap_or(0..judgments.tasks());
    let parts =
        pool.map(judgments.parts(judgments.tasks(), LEAST_PART.max(2 * given.len())), |part| {
            let tasks = part.start.max(wanted.start)..part.end.min(wanted.end);
            vectorised(
                Arch::new(),
                #[inline(always)]
                || fit_tasks(judgments, parameters, &given, tasks, kept.is_some()),
            )
        })?;
    let total = parts.into_iter().reduce(|mut total, part| {
        add_to(&mut total.slopes, &part.slopes);
        add_to(&mut total.curvatures, &part.curvatures);
        total.objective += part.objective;
        total.betas.extend(part.betas);
        total.probabilities.extend(part.probabilities);
        total
    });
    Ok(total.unwrap_or_default())
}
