//! What the user's function can reach while the engine calls it: its state, output and context.

mod context;
mod frame;
mod lending;
mod live;
mod operator_state;
mod states;
mod tables;

pub use context::{Batch, Context, WindowEvents};
pub use frame::{Frame, Owner, Parts};
pub use live::{States, snapshot};
pub use operator_state::{BroadcastState, WorkerList};
pub use states::{ListState, MapState, ValueState};
pub use tables::TableRow;
