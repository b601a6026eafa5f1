//! Ready-made steps, built on handlers, state and timers.

pub mod aggregate;
mod blame;
mod combine;
mod dedupe;
pub mod join;
pub mod operator_state;
pub mod outside;
mod record;
pub mod sketch;
mod update;
pub mod window;
