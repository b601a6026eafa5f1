//! Asks the processor for memory ahead of its use, so that many cache misses overlap.

const LINE: usize = 64;

/// Beyond this, a call seldom needs all of a value.
const MOST_BYTES: usize = 4 * LINE;

#[inline]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    let last = size_of_val(value).clamp(1, MOST_BYTES) - 1;
    // A value that is aligned to its own size never ends in a further line.
    let straddles = size_of_val(value) > align_of_val(value);
    for offset in (0..last.max(1)).step_by(LINE).chain(straddles.then_some(last)) {
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    }
}
