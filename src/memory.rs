//! Turns a lack of memory into an error, where Rust would abort the process.
//!
//! Buffers that grow with the input are asked for with the functions here. A small allocation that
//! fails still aborts.

use crate::error::{Error, Result};

pub fn with_room<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| Error::OutOfMemory)?;
    Ok(values)
}

pub fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut values = with_room(count)?;
    values.resize(count, value);
    Ok(values)
}

/// Unlike [`filled`], this leaves the pages untouched until they are used.
pub fn zeros<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(count).map_err(|()| Error::OutOfMemory)
}

pub fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = with_room(items.len())?;
    values.extend(items);
    Ok(values)
}

/// Lets a growing list take `more` values.
#[inline]
pub fn make_room<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values.try_reserve(more).map_err(|_| Error::OutOfMemory)
}
