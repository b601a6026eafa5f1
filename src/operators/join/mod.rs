//! Joins: steps over two keyed streams. They are methods of [`KeyedStream`](crate::KeyedStream).

mod as_of;
mod connect;
mod interval;
mod pairing;
mod pool;
mod windowed;

pub use connect::Side;
pub use interval::Interval;
