//! Summaries that take little memory. Each is an [`Aggregate`](crate::aggregate::Aggregate), for
//! windows and for [`KeyedStream::aggregate`](crate::KeyedStream::aggregate).
//!
//! To sample users and not events, see [`Stream::sample_by`](crate::Stream::sample_by).

pub(crate) mod distinct;
mod hash;
pub(crate) mod lossy;
pub(crate) mod quantiles;
pub(crate) mod sample;

pub use distinct::distinct_count;
pub use lossy::{Frequent, lossy_counts};
pub use quantiles::quantiles;
pub use sample::reservoir;
