//! The only PyO3 code: convert, release the GIL, call.

mod artifacts;
mod convert;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    convert::register(module)?;
    artifacts::register(module)?;
    Ok(())
}
