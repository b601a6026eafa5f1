//! The store, objects and disks, against plain maps and the real file system.

#![allow(clippy::unwrap_used)]

mod checkpoints;
mod damage;
mod disks;
mod faults;
mod key_ranges;
mod model;
mod objects;
mod reads;
mod space;
