//! Workers, and the rounds in which they move through a job together.

pub(crate) mod aside;
mod commit_thread;
mod drive;
pub(crate) mod edge;
pub(crate) mod environment;
pub(crate) mod finish;
pub(crate) mod graph;
pub(crate) mod guard;
pub(crate) mod interpreter;
pub(crate) mod launch;
pub(crate) mod location;
mod memory;
pub(crate) mod mesh;
pub(crate) mod opening;
mod pace;
pub(crate) mod processes;
pub(crate) mod round;
pub(crate) mod shared;
pub(crate) mod step;
pub(crate) mod turns;
pub(crate) mod worker;
