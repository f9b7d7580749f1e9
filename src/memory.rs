//! Turns a lack of memory into an error, where Rust would abort the process.
//!
//! Large buffers are asked for with the functions here, which return an error. Any other
//! allocation that fails gets the room of a [`Reserve`], and the call stops at its next check.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::error::{Error, Result};

const LARGEST_RESERVE: usize = 256 << 20;
const SMALLEST_RESERVE: usize = 1 << 20;

// No lock guards these, because a forked child could inherit it while it is held.
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);
static CALLS: AtomicUsize = AtomicUsize::new(0);
static WHOLE_AT: AtomicU64 = AtomicU64::new(0);
/// Null, or a block from `System` that starts with its own layout.
static BLOCK: AtomicPtr<Layout> = AtomicPtr::new(null_mut());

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

/// How many allocations have failed in this process.
pub fn shortages() -> usize {
    SHORTAGES.load(SeqCst)
}

/// While one of these lives, up to half of the memory that the system still grants is set aside.
/// Its pages are never used, so it costs only addresses.
pub struct Reserve(());

fn seconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

impl Reserve {
    /// Whether the system has granted the largest reserve within this second.
    pub fn was_whole_lately() -> bool {
        WHOLE_AT.load(SeqCst) == seconds_now()
    }

    pub fn hold() -> Self {
        CALLS.fetch_add(1, SeqCst);
        let mut size = LARGEST_RESERVE;
        while size >= SMALLEST_RESERVE && BLOCK.load(SeqCst).is_null() {
            let layout = |size| Layout::from_size_align(size, align_of::<Layout>()).expect("small");
            // SAFETY: no size is zero. `realloc` and `dealloc` get a live block with the layout
            // that it was allocated with, and a block is large and aligned enough for a `Layout`.
            unsafe {
                let twice = System.alloc(layout(2 * size));
                WHOLE_AT.store(
                    if twice.is_null() || size < LARGEST_RESERVE { 0 } else { seconds_now() },
                    SeqCst,
                );
                if !twice.is_null() {
                    let half = System.realloc(twice, layout(2 * size), size);
                    let (block, size) =
                        if half.is_null() { (twice, 2 * size) } else { (half, size) };
                    block.cast::<Layout>().write(layout(size));
                    replace_block(block.cast());
                }
            }
            size /= 2;
        }
        Self(())
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        if CALLS.fetch_sub(1, SeqCst) == 1 {
            release_block();
        }
    }
}

/// # Safety
/// `new` must be what [`BLOCK`] may hold, and the caller gives it up.
unsafe fn replace_block(new: *mut Layout) {
    let old = BLOCK.swap(new, SeqCst);
    if !old.is_null() {
        // SAFETY: the swap made this thread the only owner of a block that starts with its layout.
        unsafe { System.dealloc(old.cast(), old.read()) }
    }
}

fn release_block() {
    // SAFETY: `BLOCK` may hold null.
    unsafe { replace_block(null_mut()) }
}

/// The system's allocator, which falls back on the reserve.
pub struct Allocator;

/// Asks Linux to back a large block with huge pages, as NumPy does. Large tables are read at random,
/// and with small pages much of that time goes to translating addresses.
#[inline(always)]
fn with_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= 4 << 20 {
        // SAFETY: these are the pages that hold the block, and the advice changes no content.
        unsafe {
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE);
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = size;
    block
}

#[inline(always)]
fn or_from_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() {
        return with_huge_pages(block, size);
    }
    SHORTAGES.fetch_add(1, SeqCst);
    release_block();
    allocate()
}

// SAFETY: every call goes to `System` with the caller's arguments. A call is repeated only after
// it has failed, which leaves everything as it was. Nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        or_from_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        or_from_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above.
        or_from_reserve(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { System.dealloc(block, layout) }
    }
}
