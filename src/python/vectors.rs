//! Embeddings read where they lie, whether in a few matrices or in one array a row.

use std::sync::Arc;

use numpy::prelude::*;
use numpy::{
    Element, PyArray1, PyArrayDescr, PyArrayDyn, PyReadonlyArray1, PyUntypedArray, dtype, npyffi,
};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::convert::{Array, ArrayIn, run};
use crate::aggregate::centre;
use crate::error::Error;
use crate::memory::{collected, make_room, with_room};
use crate::ragged::require_codes;
use crate::simd::prefetch;

/// Evaluates `$body` with `$rows` bound to the rows, whichever their float type. The rows are
/// borrowed for that long only, so `$body` must not run the user's Python code.
macro_rules! with_rows {
    ($py:expr, $vectors:expr, |$rows:ident| $body:expr) => {
        if $vectors.is_f32 {
            let $rows = &$vectors.rows::<f32>($py)?;
            $body
        } else {
            let $rows = &$vectors.rows::<f64>($py)?;
            $body
        }
    };
}
pub(super) use with_rows;

/// Rows of NumPy arrays. It holds no pointer into them: each call looks at the arrays again.
#[pyclass(frozen, module = "crowdsift._core")]
pub struct Vectors {
    owners: Arc<Vec<Py<PyAny>>>,
    /// For each row, its array among `owners`, and its row in that array.
    places: Vec<(u32, u32)>,
    #[pyo3(get)]
    pub dimensions: usize,
    pub is_f32: bool,
}

/// The layout of arrays whose rows can be read as slices.
struct Plain<'py> {
    class: Bound<'py, PyType>,
    kind: Bound<'py, PyArrayDescr>,
    dimensions: usize,
}

impl<'py> Plain<'py> {
    fn new<T: Element>(py: Python<'py>, dimensions: usize) -> Self {
        Self { class: py.get_type::<PyUntypedArray>(), kind: dtype::<T>(py), dimensions }
    }

    /// The array, if it holds aligned, consecutive values of `kind`, in rows of `dimensions`.
    #[inline(always)]
    fn array<'a>(&self, object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyUntypedArray>> {
        // A frame has an array in each row. Comparing addresses first saves four calls for each.
        let array: &Bound<PyUntypedArray> = if object.get_type_ptr() == self.class.as_type_ptr() {
            // SAFETY: the object is of NumPy's array class.
            unsafe { object.cast_unchecked() }
        } else {
            object.cast().ok()?
        };
        // SAFETY: this reads a field of a live array.
        let is_same = unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).descr }
            == self.kind.as_dtype_ptr();
        let is_plain = array.is_c_contiguous()
            && array.is_aligned()
            && (is_same || array.dtype().is_equiv_to(&self.kind));
        (is_plain && array.shape().last() == Some(&self.dimensions)).then_some(array)
    }
}

/// How many arrays before its turn an array starts to load.
const ARRAYS_AHEAD: usize = 12;

#[inline(always)]
fn prefetch_array(array: Option<&Py<PyAny>>) {
    if let Some(array) = array {
        prefetch(array.as_ptr());
        prefetch(array.as_ptr().wrapping_byte_add(64));
    }
}

impl Vectors {
    /// The rows as the arrays hold them now, or an error if an array has changed its layout.
    pub fn rows<T: Element>(&self, py: Python<'_>) -> PyResult<Vec<&[T]>> {
        let (mut rows, plain) =
            (with_room(self.places.len())?, Plain::new::<T>(py, self.dimensions));
        for run in self.places.chunk_by(|a, b| a.0 == b.0) {
            let later = self.places.get(rows.len() + ARRAYS_AHEAD);
            prefetch_array(later.map(|place| &self.owners[place.0 as usize]));
            let array = plain.array(self.owners[run[0].0 as usize].bind(py));
            let values = array.filter(|array| !array.is_empty()).map_or(&[][..], |array| {
                // SAFETY: `plain` has just shown the buffer to be `len` aligned, consecutive
                // values of `T`, and `owners` keeps the array alive for as long as `self`. Callers
                // drop the slices before they return to Python. In that time we rely on other
                // threads and signal handlers not to write to the array, not to resize it with
                // `refcheck=False`, and not to close its memory map. We also rely on a view's
                // base still having its memory. NumPy's own functions rely on the same.
                unsafe {
                    std::slice::from_raw_parts(
                        array.cast_unchecked::<PyArrayDyn<T>>().data(),
                        array.len(),
                    )
                }
            });
            for &(_, row) in run {
                let start = row as usize * self.dimensions;
                let changed =
                    || Error::row(rows.len(), "is in an array that has changed its shape");
                rows.push(values.get(start..start + self.dimensions).ok_or_else(changed)?);
            }
        }
        Ok(rows)
    }
}

/// Each row's place, if all `arrays` are plain arrays of `T` with this many `axes`.
fn places<T: Element>(
    py: Python<'_>,
    arrays: &[Py<PyAny>],
    axes: usize,
    dimensions: usize,
) -> PyResult<Option<Vec<(u32, u32)>>> {
    let (mut places, plain) = (with_room(arrays.len())?, Plain::new::<T>(py, dimensions));
    for (array, owner) in arrays.iter().zip(0..) {
        prefetch_array(arrays.get(owner as usize + ARRAYS_AHEAD));
        let array = plain.array(array.bind(py)).filter(|it| it.ndim() == axes);
        let rows =
            array.and_then(|it| u32::try_from(if axes == 1 { 1 } else { it.shape()[0] }).ok());
        let Some(rows) = rows else { return Ok(None) };
        make_room(&mut places, rows as usize)?;
        places.extend((0..rows).map(|row| (owner, row)));
    }
    Ok(Some(places))
}

/// An array from NumPy, whose allocator asks for huge pages. It is not cleared, so `fill` must write
/// every value that will be read.
pub fn new_array<'py, T: Element, R>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<R>,
) -> PyResult<(Bound<'py, PyAny>, R)> {
    // The Python call raises MemoryError where the C helper would panic.
    let matrix = py.import("numpy")?.call_method1("empty", (shape, dtype::<T>(py)))?;
    let result = fill(matrix.cast::<PyArrayDyn<T>>()?.readwrite().as_slice_mut()?)?;
    Ok((matrix, result))
}

#[pymethods]
impl Vectors {
    /// Borrows an object array of vectors (`axes` 1) or of matrices (`axes` 2), if it can.
    #[staticmethod]
    fn borrow(
        py: Python<'_>,
        arrays: PyReadonlyArray1<'_, Py<PyAny>>,
        axes: usize,
    ) -> PyResult<Option<Self>> {
        let arrays = arrays.as_array();
        let owners = collected((0..arrays.len()).map(|at| {
            prefetch_array(arrays.get(at + ARRAYS_AHEAD));
            arrays[at].clone_ref(py)
        }))?;
        let width = |first: &Py<PyAny>| {
            first.bind(py).cast::<PyUntypedArray>().ok()?.shape().last().copied()
        };
        let Some(dimensions @ 1..) = owners.first().map_or(Some(1), width) else { return Ok(None) };
        let singles = places::<f32>(py, &owners, axes, dimensions)?;
        let is_f32 = singles.is_some();
        let places = if is_f32 { singles } else { places::<f64>(py, &owners, axes, dimensions)? };
        Ok(places.map(|places| Self { owners: Arc::new(owners), places, dimensions, is_f32 }))
    }

    fn __len__(&self) -> usize {
        self.places.len()
    }

    /// Some of the arrays that were borrowed.
    fn owners<'py>(
        &self,
        py: Python<'py>,
        positions: ArrayIn<'_, u32>,
    ) -> PyResult<Array<'py, Py<PyAny>>> {
        let positions = positions.as_slice()?;
        require_codes(positions, self.owners.len())?;
        Ok(PyArray1::from_iter(
            py,
            positions.iter().map(|&at| self.owners[at as usize].clone_ref(py)),
        ))
    }

    /// A view of some rows, in the order given.
    fn select(&self, rows: ArrayIn<'_, u32>) -> PyResult<Self> {
        let wanted = rows.as_slice()?;
        require_codes(wanted, self.__len__())?;
        let mut places = with_room(wanted.len())?;
        places.extend(wanted.iter().map(|&row| self.places[row as usize]));
        // An empty view must not keep a whole shard's embeddings alive.
        let owners = if wanted.is_empty() { Arc::default() } else { self.owners.clone() };
        Ok(Self { owners, places, ..*self })
    }

    fn to_matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let shape = [self.__len__(), self.dimensions];
        let (matrix, ()) = with_rows!(py, self, |rows| new_array(py, &shape, |out| {
            let pairs = out.chunks_exact_mut(self.dimensions).zip(rows);
            pairs.for_each(|(out, row)| out.copy_from_slice(row));
            Ok(())
        }))?;
        Ok(matrix)
    }

    /// For each row, whether all its values are zero.
    fn are_zero<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, bool>> {
        let mut marks = with_room(self.__len__())?;
        with_rows!(py, self, |rows| {
            marks.extend(rows.iter().map(|row| row.iter().all(|&value| value == 0.0)));
        });
        Ok(marks.into_pyarray(py))
    }

    /// Raises for the first row that is not finite.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        with_rows!(py, self, |rows| run(py, 1, |_| centre::first_unusable(rows)))
    }
}
