//! The crate's one error type. Variants carry a position so that Python can name the place.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// The caller asked to stop, for example after Ctrl-C.
    Interrupted,
    /// The system refused an allocation.
    OutOfMemory,
    /// A row's value is unusable. `problem` completes the sentence "row 7 ...".
    Row { row: usize, problem: String },
    /// A task is past a limit. `problem` completes the sentence "task 'a' ...".
    Task { task: usize, problem: String },
    /// The buffers do not fit together, or a configuration or stored state is malformed.
    Invalid(String),
}

impl Error {
    pub fn row(row: usize, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::Row { row, problem }
    }

    pub fn task(task: usize, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::Task { task, problem }
    }
}

/// Returns [`Error::Invalid`] if `holds` is false.
pub fn require(holds: bool, expectation: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(format!("expected {expectation}"))) }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => write!(out, "interrupted"),
            Self::OutOfMemory => write!(out, "out of memory"),
            Self::Row { row, problem } => write!(out, "row {row} {problem}"),
            Self::Task { task, problem } => write!(out, "task {task} {problem}"),
            Self::Invalid(problem) => write!(out, "{problem}"),
        }
    }
}

impl std::error::Error for Error {}
