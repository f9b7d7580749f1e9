//! Reads Python strings, into the buffers of an Arrow column or into codes.

use std::ptr::NonNull;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::convert::{Array, TextsOut, run};
use super::vectors::new_array;
use crate::error::require;
use crate::memory::with_room;
use crate::ragged::Texts;
use crate::simd::prefetch;
use crate::text::intern;
use crate::text::ngrams::mix;

const STRINGS_AHEAD: usize = 12;
const RECENT_OBJECTS: usize = 1 << 13;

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

/// Each row's code and each code's first row, in the order of the strings, or `None` if the array
/// holds anything else. The readers of pandas and Arrow make one object for equal strings, so most
/// rows are known by their address and need not be read.
#[pyfunction]
pub fn factorize_strings<'py>(
    values: PyReadonlyArray1<'py, Py<PyAny>>,
) -> PyResult<Option<(Array<'py, u32>, Array<'py, u32>)>> {
    let (py, objects) = (values.py(), values.as_array());
    require(objects.len() < u32::MAX as usize, "under 2^32 rows")?;
    // For each of some recent objects: its address, and its place among the rows that are read.
    let mut recent = vec![(0, 0); objects.len().next_power_of_two().min(RECENT_OBJECTS)];
    let (mut places, mut read_rows) = (with_room(objects.len())?, with_room(objects.len())?);
    for (object, row) in objects.iter().zip(0u32..) {
        let (address, last) = (object.as_ptr().addr(), recent.len() - 1);
        let known = &mut recent[mix(address as u64) as usize & last];
        if known.0 != address {
            *known = (address, read_rows.len() as u32);
            read_rows.push(row);
        }
        places.push(known.1);
    }
    let get = |place: usize| NonNull::new(objects[read_rows[place] as usize].as_ptr());
    let Some((offsets, bytes)) = join(py, read_rows.len(), get)? else { return Ok(None) };
    let (offsets, bytes) = (offsets.readonly(), bytes.readonly());
    let texts = Texts::new(offsets.as_slice()?, bytes.as_slice()?)?;
    let (codes, mut first_rows) = run(py, 1, |pool| intern::factorize(pool, texts, true))?;
    places.iter_mut().for_each(|place| *place = codes[*place as usize]);
    first_rows.iter_mut().for_each(|first| *first = read_rows[*first as usize]);
    Ok(Some((places.into_pyarray(py), first_rows.into_pyarray(py))))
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
