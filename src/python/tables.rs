//! Reading delimited text.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::convert::{Array, TextsOut, run};
use crate::text::delimited::{self, Dialect};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(count_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(is_well_quoted, module)?)?;
    module.add_function(wrap_pyfunction!(parse_delimited, module)?)
}

/// As `bytes.count`, which is several times slower, and holds the GIL.
#[pyfunction]
fn count_bytes(py: Python<'_>, text: &[u8], part: &[u8]) -> usize {
    let count = || delimited::count(text, part);
    if text.len() < 1 << 16 { count() } else { py.detach(count) }
}

#[pyfunction]
fn is_well_quoted(py: Python<'_>, text: &[u8], delimiter: u8) -> bool {
    py.detach(|| Dialect { delimiter, has_quotes: true }.is_well_formed(text))
}

/// The fields of [`delimited::Rows`].
type RowsOut<'py> = (Vec<TextsOut<'py>>, usize, Array<'py, u32>);

#[pyfunction]
fn parse_delimited<'py>(
    py: Python<'py>,
    text: &[u8],
    delimiter: u8,
    has_quotes: bool,
    width: usize,
    fewest: usize,
) -> PyResult<Option<RowsOut<'py>>> {
    let rows = run(py, 1, |_| Dialect { delimiter, has_quotes }.parse(text, width, fewest))?;
    Ok(rows.map(|rows| {
        let columns =
            rows.columns.into_iter().map(|it| (it.0.into_pyarray(py), it.1.into_pyarray(py)));
        (columns.collect(), rows.used, rows.broken.into_pyarray(py))
    }))
}
