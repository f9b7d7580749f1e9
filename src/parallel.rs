//! Shares one pass over some items among threads. Threads live for one call only, so a forked
//! process never inherits a pool whose threads are gone.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// Checks are this far apart because each takes the GIL, which another thread may hold for 5 ms.
const POLL_EVERY: Duration = Duration::from_millis(100);

/// How many threads a call may use, and how it learns that it should stop.
pub struct Pool<'a> {
    threads: usize,
    stopped: AtomicBool,
    should_stop: &'a (dyn Fn() -> bool + Sync),
    caller: ThreadId,
    last_poll: Mutex<Instant>,
}

impl<'a> Pool<'a> {
    pub fn new(threads: usize) -> Self {
        Self::interruptible(threads, &|| false)
    }

    /// `should_stop` is called now and then, and only on the calling thread, because Python
    /// delivers signals to its main thread alone.
    pub fn interruptible(threads: usize, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self {
            threads: threads.max(1),
            stopped: AtomicBool::new(false),
            should_stop,
            caller: thread::current().id(),
            last_poll: Mutex::new(Instant::now()),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Returns an error once the caller has asked to stop. The pool calls
    /// this before each item. An item that can take longer than a tenth of a second should call it
    /// too, from any thread.
    pub fn check(&self) -> Result<()> {
        if !self.stopped.load(Relaxed) && thread::current().id() == self.caller {
            let mut last = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner);
            if last.elapsed() >= POLL_EVERY {
                self.stopped.store((self.should_stop)(), Relaxed);
                *last = Instant::now();
            }
        }
        if self.stopped.load(Relaxed) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    /// Runs `work` on every item. Returns the results in item order, or the error of the earliest
    /// item that fails.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl ExactSizeIterator<Item = I> + Send,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.map_with(items, || (), |(), item| work(item))
    }

    /// Like [`Pool::map`], with scratch space that each thread makes once.
    pub fn map_with<I: Send, S, T: Send>(
        &self,
        items: impl ExactSizeIterator<Item = I> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let helpers = self.threads.min(items.len()).saturating_sub(1);
        let queue = Mutex::new(items.enumerate());
        let failed = AtomicBool::new(false);
        let drain = || {
            let mut scratch = scratch();
            let mut done = Vec::new();
            while !failed.load(Relaxed) {
                let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
                let Some((index, item)) = next else { break };
                let result = self.check().and_then(|()| work(&mut scratch, item));
                failed.fetch_or(result.is_err(), Relaxed);
                done.push((index, result));
            }
            done
        };
        let mut done = thread::scope(|scope| {
            let (sender, finished) = mpsc::channel();
            for _ in 0..helpers {
                let (sender, drain) = (sender.clone(), &drain);
                // If the system refuses a thread, the work is shared among the others.
                let _ = thread::Builder::new().spawn_scoped(scope, move || sender.send(drain()));
            }
            drop(sender);
            let mut done = drain();
            loop {
                match finished.recv_timeout(POLL_EVERY) {
                    Ok(more) => done.extend(more),
                    Err(RecvTimeoutError::Timeout) => drop(self.check()),
                    Err(RecvTimeoutError::Disconnected) => return done,
                }
            }
        });
        // A signal taken while waiting must not be lost, even if every item was finished.
        self.check()?;
        done.sort_unstable_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}

/// Splits `0..len` into ranges of `size`. The ranges never depend on the thread count, so
/// floating-point sums over them do not either.
pub fn ranges(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    (0..len.div_ceil(size)).map(move |index| index * size..len.min((index + 1) * size))
}

/// Splits `0..len` into ranges, ending each once the total `cost` of its items reaches `target`.
pub fn ranges_by_cost(
    len: usize,
    target: usize,
    cost: impl Fn(usize) -> usize,
) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut total) = (Vec::new(), 0, 0usize);
    for index in 0..len {
        total = total.saturating_add(cost(index));
        if total >= target || index + 1 == len {
            ranges.push(start..index + 1);
            (start, total) = (index + 1, 0);
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_item_order() {
        for threads in [1, 2, 7] {
            let doubled = Pool::new(threads).map(0..1000usize, |item| Ok(item * 2));
            assert_eq!(doubled.unwrap(), (0..2000).step_by(2).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_earliest_error_wins() {
        let result = Pool::new(4).map(0..100usize, |item| {
            if item == 10 {
                thread::sleep(Duration::from_millis(20));
            }
            if item < 10 { Ok(()) } else { Err(Error::row(item, "is bad")) }
        });
        assert_eq!(result, Err(Error::row(10, "is bad")));
    }

    #[test]
    fn an_interrupt_reaches_items_that_never_end() {
        let pool = Pool::interruptible(2, &|| true);
        let result: Result<Vec<()>> = pool.map(0..2, |_| {
            loop {
                pool.check()?;
            }
        });
        assert_eq!(result, Err(Error::Interrupted));
    }

    #[test]
    fn ranges_cover_everything_once() {
        assert_eq!(ranges(5, 2).collect::<Vec<_>>(), [0..2, 2..4, 4..5]);
        assert_eq!(ranges_by_cost(5, 3, |index| index), [0..3, 3..4, 4..5]);
    }
}
