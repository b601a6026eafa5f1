//! State that belongs to a worker or to all of them, and not to a key.
//!
//! See [`Stream::process_per_worker`](crate::Stream::process_per_worker) and
//! [`Stream::process_broadcast`](crate::Stream::process_broadcast).

mod broadcast;
mod broadcast_state;
mod broadcast_step;
mod worker_list;
mod worker_step;

pub use broadcast::BroadcastHandler;
pub use broadcast_state::BroadcastState;
pub use worker_list::WorkerList;
pub use worker_step::{Rescale, WorkerHandler};
