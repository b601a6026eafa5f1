//! The engine's behaviour, through the public API alone.
#![cfg(test)]

mod advice;
mod bad_input;
mod connectors;
mod feeding;
mod finishing;
mod flights;
mod following;
mod going_back;
mod harness;
mod live;
mod loops;
mod programs;
mod reference_jobs;
mod rig;
mod source_functions;
mod state;
mod state_model;
mod status;
mod steps;
mod stored_state;
mod time_order;
mod timers;
mod upgrades;
mod watching;
mod watermarks;
