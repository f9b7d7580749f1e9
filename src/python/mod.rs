//! The only PyO3 code: convert, release the GIL, call.

mod artifacts;
mod comparisons;
mod consensus;
mod convert;
mod embedded;
mod kinds;
mod labels;
mod learning;
mod shortcuts;
mod strings;
mod tables;
mod text;
mod vectors;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    convert::register(module)?;
    embedded::register(module)?;
    consensus::register(module)?;
    comparisons::register(module)?;
    kinds::register(module)?;
    labels::register(module)?;
    learning::register(module)?;
    tables::register(module)?;
    text::register(module)?;
    artifacts::register(module)?;
    shortcuts::register(module)?;
    // PyO3 makes this list, which the stub would have to repeat.
    module.delattr("__all__")
}
