//! Embeddings read where they lie, whether in a few matrices or in one array a row.

use std::sync::Arc;

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyReadonlyArray1, dtype};
use pyo3::prelude::*;

use super::convert::{Array, ArrayIn, run};
use crate::aggregate::centre;
use crate::ragged::require_codes;

/// The slices are `'static` only in name: they are valid while their [`Vectors`] lives.
pub enum Rows {
    F32(Vec<&'static [f32]>),
    F64(Vec<&'static [f64]>),
}

/// Evaluates `$body` with `$rows` bound to the rows, whichever their float type.
macro_rules! with_rows {
    ($vectors:expr, |$rows:ident| $body:expr) => {
        match $vectors.rows() {
            $crate::python::vectors::Rows::F32($rows) => $body,
            $crate::python::vectors::Rows::F64($rows) => $body,
        }
    };
}
pub(super) use with_rows;

#[pyclass(frozen, module = "crowdsift._core")]
pub struct Vectors {
    rows: Rows,
    #[pyo3(get)]
    pub dimensions: usize,
    owners: Arc<Vec<Py<PyAny>>>,
}

impl Vectors {
    pub fn rows(&self) -> &Rows {
        &self.rows
    }
}

/// The rows of arrays that are all aligned, C-ordered, native `T` and equally wide, or `None`.
fn borrow_rows<T: Element>(
    py: Python<'_>,
    arrays: &[Py<PyAny>],
    axes: usize,
) -> Option<(Vec<&'static [T]>, usize)> {
    let (mut rows, mut width) = (Vec::with_capacity(arrays.len()), None);
    for array in arrays {
        let array = array.bind(py).cast::<PyArrayDyn<T>>().ok()?;
        let dimensions = *array.shape().last()?;
        let is_plain = array.ndim() == axes
            && dimensions > 0
            && *width.get_or_insert(dimensions) == dimensions
            && array.is_c_contiguous()
            && array.is_aligned();
        if !is_plain {
            return None;
        }
        if !array.is_empty() {
            // SAFETY: the checks above make the buffer `len` aligned, consecutive values of `T`.
            // `owners` keeps the array alive as long as the slices, and NumPy refuses to resize
            // an array that has other references.
            let values = unsafe { std::slice::from_raw_parts(array.data(), array.len()) };
            rows.extend(values.chunks_exact(dimensions));
        }
    }
    Some((rows, width.unwrap_or(1)))
}

/// An array of zeros from NumPy, whose allocator asks for huge pages, filled by `fill`.
pub fn new_array<'py, T: Element, R>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<R>,
) -> PyResult<(Bound<'py, PyAny>, R)> {
    // The Python call raises MemoryError where the C helper would panic.
    let matrix = py.import("numpy")?.call_method1("zeros", (shape, dtype::<T>(py)))?;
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
    ) -> Option<Self> {
        let owners: Vec<_> = arrays.as_array().iter().map(|array| array.clone_ref(py)).collect();
        let (rows, dimensions) =
            borrow_rows(py, &owners, axes).map(|(rows, width)| (Rows::F32(rows), width)).or_else(
                || borrow_rows(py, &owners, axes).map(|(rows, width)| (Rows::F64(rows), width)),
            )?;
        Some(Self { rows, dimensions, owners: Arc::new(owners) })
    }

    fn __len__(&self) -> usize {
        with_rows!(self, |rows| rows.len())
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
        let rows = match &self.rows {
            Rows::F32(all) => Rows::F32(wanted.iter().map(|&row| all[row as usize]).collect()),
            Rows::F64(all) => Rows::F64(wanted.iter().map(|&row| all[row as usize]).collect()),
        };
        // An empty view must not keep a whole shard's embeddings alive.
        let owners = if wanted.is_empty() { Arc::default() } else { self.owners.clone() };
        Ok(Self { rows, dimensions: self.dimensions, owners })
    }

    fn to_matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let shape = [self.__len__(), self.dimensions];
        let (matrix, ()) = with_rows!(self, |rows| new_array(py, &shape, |out| {
            let pairs = out.chunks_exact_mut(self.dimensions).zip(rows);
            pairs.for_each(|(out, row)| out.copy_from_slice(row));
            Ok(())
        }))?;
        Ok(matrix)
    }

    /// Raises for the first row that is not finite.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        with_rows!(self, |rows| run(py, 1, |_| centre::first_unusable(rows)))
    }
}
