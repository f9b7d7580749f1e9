//! Shares the rounds of an iteration among threads. A round may take less time than starting a
//! thread, so the same helpers serve all rounds.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use crate::error::Result;
use crate::parallel::Pool;

impl Pool<'_> {
    /// Calls `iterate` with a function that runs one round. A round gives `work(input, item)` for
    /// each of the `items`, in their order. An item must be short, since it cannot be interrupted.
    pub fn with_rounds<S: Send + Sync, I: Sync, T: Send, R>(
        &self,
        items: &[I],
        work: impl Fn(&S, &I) -> T + Sync,
        iterate: impl FnOnce(&dyn Fn(S) -> Result<Vec<T>>) -> R,
    ) -> R {
        // A panic goes to the caller as a result, or the caller would wait for that item forever.
        let take_item = |(input, taken): &(S, AtomicUsize)| {
            let index = taken.fetch_add(1, Relaxed);
            let item = items.get(index)?;
            Some((index, catch_unwind(AssertUnwindSafe(|| work(input, item)))))
        };
        thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            let start_helper = |_| {
                let ((helper, rounds), sender) = (mpsc::channel::<Arc<_>>(), sender.clone());
                let serve = move || {
                    for round in rounds {
                        std::iter::from_fn(|| take_item(&round)).for_each(|it| _ = sender.send(it));
                    }
                };
                // If the system refuses a thread, the work is shared among the others.
                thread::Builder::new().spawn_scoped(scope, serve).ok().map(|_| helper)
            };
            let helpers =
                Vec::from_iter((1..self.threads().min(items.len())).filter_map(start_helper));
            iterate(&|input| {
                self.check()?;
                let round = Arc::new((input, AtomicUsize::new(0)));
                helpers.iter().for_each(|helper| _ = helper.send(round.clone()));
                let mut done = Vec::with_capacity(items.len());
                while done.len() < items.len() {
                    done.extend(take_item(&round).or_else(|| results.recv().ok()));
                }
                done.sort_unstable_by_key(|(index, _)| *index);
                Ok(done
                    .into_iter()
                    .map(|it| it.1.unwrap_or_else(|panic| resume_unwind(panic)))
                    .collect())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn each_round_gives_its_own_results_in_order() {
        for (threads, count) in [(1, 5), (2, 0), (2, 1), (2, 4), (7, 100)] {
            let items = Vec::from_iter(0..count);
            Pool::new(threads).with_rounds(
                &items,
                |&round: &usize, item| 1000 * round + item,
                |run| {
                    for round in 0..300 {
                        assert_eq!(
                            run(round),
                            Ok(Vec::from_iter(1000 * round..1000 * round + count))
                        );
                    }
                },
            );
        }
    }

    #[test]
    fn an_interrupt_ends_the_rounds() {
        let forever = |run: &dyn Fn(()) -> Result<Vec<()>>| (0..).find_map(|_: u64| run(()).err());
        let error = Pool::interruptible(3, &|| true).with_rounds(&[(); 9], |(), ()| (), forever);
        assert_eq!(error, Some(Error::Interrupted));
    }

    #[test]
    #[should_panic(expected = "in a helper")]
    fn a_helpers_panic_reaches_the_caller() {
        let caller = thread::current().id();
        let work = |(): &(), (): &()| assert!(thread::current().id() == caller, "in a helper");
        Pool::new(3).with_rounds(&[(); 99], work, |run| while run(()).is_ok() {});
    }
}
