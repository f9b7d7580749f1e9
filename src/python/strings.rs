//! Python strings to the buffers of an Arrow column.

use std::ptr::NonNull;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::convert::TextsOut;
use super::vectors::new_array;
use crate::memory::with_room;
use crate::simd::prefetch;

const STRINGS_AHEAD: usize = 12;

/// A list or object array of strings as a column, or `None` if it holds anything else. Arrow's
/// own conversion is slower, and converting is much of a small job.
#[pyfunction]
pub fn join_strings<'py>(values: &Bound<'py, PyAny>) -> PyResult<Option<TextsOut<'py>>> {
    let py = values.py();
    if let Ok(list) = values.cast::<PyList>() {
        return join(py, list.len(), |row| {
            // SAFETY: `list` is a list, and the call checks the position.
            let item = unsafe { ffi::PyList_GetItem(list.as_ptr(), row as isize) };
            // A list that another thread has shortened counts as holding something else.
            NonNull::new(item).or_else(|| PyErr::take(py).and(None))
        });
    }
    let Ok(array) = values.extract::<PyReadonlyArray1<Py<PyAny>>>() else { return Ok(None) };
    let array = array.as_array();
    join(py, array.len(), |row| NonNull::new(array.get(row)?.as_ptr()))
}

/// Visits each string once, as they lie scattered, so the room for them is a guess at first.
fn join<'py>(
    py: Python<'py>,
    rows: usize,
    get: impl Fn(usize) -> Option<NonNull<ffi::PyObject>>,
) -> PyResult<Option<TextsOut<'py>>> {
    let string = |row| {
        // SAFETY: the list or array keeps its item alive, and each string is copied before any
        // Python code can run. Borrowing it saves two calls into Python for each string.
        let item = unsafe { Borrowed::from_ptr(py, get(row)?.as_ptr()) };
        item.cast::<PyString>().ok()
    };
    let step = rows / 64 + 1;
    let sampled = (0..rows).step_by(step).filter_map(|row| Some(string(row)?.to_str().ok()?.len()));
    let mut room = sampled.map(|size| size.min(4096)).sum::<usize>() * step * 3 / 2;
    let (mut offsets, mut end) = (with_room(rows + 1)?, 0);
    offsets.push(0);
    let mut joined = PyArray1::<u8>::zeros(py, 0, false);
    loop {
        let (larger, all_strings) = new_array(py, &[room], |out: &mut [u8]| {
            out[..end].copy_from_slice(&joined.readonly().as_slice()?[..end]);
            for row in offsets.len() - 1..rows {
                if let Some(later) = get((row + STRINGS_AHEAD).min(rows - 1)) {
                    prefetch(later.as_ptr());
                    prefetch(later.as_ptr().wrapping_byte_add(64));
                }
                let string = string(row);
                let Some(text) = string.as_ref().and_then(|it| it.to_str().ok()) else {
                    return Ok(false);
                };
                let Some(place) = out.get_mut(end..end + text.len()) else {
                    room = 2 * end + text.len() + 4096;
                    break;
                };
                place.copy_from_slice(text.as_bytes());
                end += text.len();
                offsets.push(end as i64);
            }
            Ok(true)
        })?;
        joined = larger.cast_into()?;
        if !all_strings || offsets.len() > rows {
            return Ok(all_strings.then(|| (offsets.into_pyarray(py), joined)));
        }
    }
}
