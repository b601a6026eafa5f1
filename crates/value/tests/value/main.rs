//! The value model, through its public interface.
#![allow(clippy::unwrap_used)]

mod codecs;
mod damage;
mod decimals;
mod heap;
mod keys;
mod literals;
mod native;
mod random;
mod shapes;
mod times;
