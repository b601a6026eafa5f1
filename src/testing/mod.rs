//! Runs a handler or a whole job in memory, with the watermark, the clock and crashes in the test's hands.

mod handler_rig;
mod rig;
pub(crate) mod script;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) mod tables;

pub use handler_rig::HandlerRig;
pub use rig::{Emitted, Rig};
