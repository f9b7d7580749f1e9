//! Errors, text columns and interruptible calls across the boundary.

use std::ops::Deref;
use std::sync::OnceLock;

use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::create_exception;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::parallel::Pool;
use crate::ragged::{Groups, RawTexts, Texts, TextsBuf, require_codes};

create_exception!(crowdsift._core, RowError, PyValueError, "args: the row and its problem");
create_exception!(
    crowdsift._core,
    TaskError,
    PyValueError,
    "args: the task's code and its problem"
);

/// The cores that this process may use, which a container's CPU quota limits too.
#[pyfunction]
fn core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(core_count, module)?)?;
    module.add("RowError", module.py().get_type::<RowError>())?;
    module.add("TaskError", module.py().get_type::<TaskError>())
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::OutOfMemory => PyMemoryError::new_err(()),
            Error::Row { row, problem } => RowError::new_err((row, problem)),
            Error::Task { task, problem } => TaskError::new_err((task, problem)),
            Error::Invalid(problem) => PyValueError::new_err(problem),
        }
    }
}

/// Runs `work` without the GIL. An exception from a signal handler stops it and comes through.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&Pool) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let result = py.detach(|| {
        let should_stop = || {
            // A daemon thread cannot attach while the interpreter shuts down.
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                let _ = raised.set(error);
            }
            raised.get().is_some()
        };
        work(&Pool::interruptible(threads, &should_stop))
    });
    raised.into_inner().map_or_else(|| Ok(result?), Err)
}

/// An array that can be read as a slice. One that cannot is copied: Dask, for one, unpickles
/// arrays at any address.
pub struct ArrayIn<'py, T: Element>(PyReadonlyArray1<'py, T>);

impl<'py, T: Element> FromPyObject<'_, 'py> for ArrayIn<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array: PyReadonlyArray1<'py, T> = object.extract()?;
        let is_plain = array.as_slice().is_ok();
        Ok(Self(if is_plain { array } else { object.call_method0("copy")?.extract()? }))
    }
}

impl<'py, T: Element> Deref for ArrayIn<'py, T> {
    type Target = PyReadonlyArray1<'py, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The offsets and bytes of an Arrow `large_string` column.
#[derive(FromPyObject)]
pub struct TextsIn<'py>(ArrayIn<'py, i64>, ArrayIn<'py, u8>);

impl TextsIn<'_> {
    pub fn raw(&self) -> PyResult<RawTexts<'_>> {
        Ok(RawTexts::new(self.0.as_slice()?, self.1.as_slice()?)?)
    }

    pub fn view(&self) -> PyResult<Texts<'_>> {
        let (offsets, bytes) = (self.0.as_slice()?, self.1.as_slice()?);
        let checked = || Texts::new(offsets, bytes);
        // Other shards may be waiting for the GIL.
        Ok(if offsets.len() < 1 << 12 { checked() } else { self.0.py().detach(checked) }?)
    }
}

/// Each row's code, and how many codes there are.
#[derive(FromPyObject)]
pub struct CodesIn<'py>(ArrayIn<'py, u32>, usize);

impl CodesIn<'_> {
    pub fn view(&self) -> PyResult<(&[u32], usize)> {
        require_codes(self.0.as_slice()?, self.1)?;
        Ok((self.0.as_slice()?, self.1))
    }

    pub fn groups(&self) -> PyResult<Groups> {
        let (codes, count) = (self.0.as_slice()?, self.1);
        run(self.0.py(), 1, |_| Groups::new(codes, count))
    }
}

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;
pub type TextsOut<'py> = (Array<'py, i64>, Array<'py, u8>);

pub fn texts_out(py: Python<'_>, texts: TextsBuf) -> TextsOut<'_> {
    let (offsets, bytes) = texts.into_parts();
    (offsets.into_pyarray(py), bytes.into_pyarray(py))
}
