//! A job's steps, as `forebay.Job` describes them to the engine.

mod aggregates;
mod builder;
mod getter;
mod handlers;
mod keyed;
mod outside;
mod records;
mod sums;

pub use builder::{Builder, describe};
pub use getter::Getter;
pub use outside::Reply;
