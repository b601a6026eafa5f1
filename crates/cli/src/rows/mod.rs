//! Rows of YTsaurus's table model. They travel through a job in the form that companions read.

mod cell;
mod key;
mod message;
mod reading;
mod schema;

pub use cell::Cell;
pub use key::{KeySchema, PARTITION_KEY};
pub use message::{Message, Stream, register};
pub use reading::expecting;
pub use schema::{Column, Kind, Schema};
