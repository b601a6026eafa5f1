//! A process's number and its connections.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};

use super::hosts::Hosts;

/// One of a job's processes, and its connections to the others.
pub struct Seat {
    /// Its number. Process 0 leads.
    pub index: usize,
    /// By process, with `None` for this one.
    pub sockets: Vec<Option<OwnedFd>>,
    /// A second connection between process 0 and each other, under the peer's number.
    pub lines: Vec<(usize, OwnedFd)>,
}

/// A connection between two processes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Link {
    pub caller: usize,
    pub callee: usize,
    pub is_line: bool,
}

impl Link {
    /// The leader makes the calls for its lines. So it and a follower each call the other, and
    /// each finds out for itself if they do not fit.
    pub fn all(processes: usize) -> impl Iterator<Item = Self> {
        (1..processes).flat_map(|later| {
            let sockets =
                (0..later).map(move |callee| Self { caller: later, callee, is_line: false });
            sockets.chain([Self { caller: 0, callee: later, is_line: true }])
        })
    }
}

impl Seat {
    /// How many of the job's processes each machine has.
    pub(crate) fn per_host(&self, hosts: Option<&Hosts>) -> usize {
        self.sockets.len().div_ceil(hosts.map_or(1, |hosts| hosts.addresses.len()))
    }

    /// The seats of all of a job's processes, on one machine.
    #[cfg(test)]
    pub(crate) fn together(processes: usize) -> io::Result<Vec<Self>> {
        Self::linked(0..processes, processes, BTreeMap::new())
    }

    /// The seats `here`, linked to each other, and by `remote` to the rest.
    pub(super) fn linked(
        here: Range<usize>,
        processes: usize,
        mut remote: BTreeMap<Link, OwnedFd>,
    ) -> io::Result<Vec<Self>> {
        let empty = |index| Self {
            index,
            sockets: (0..processes).map(|_| None).collect(),
            lines: Vec::new(),
        };
        let mut seats = Vec::from_iter(here.clone().map(empty));
        for link @ Link { caller, callee, is_line } in Link::all(processes) {
            let ends = match (here.contains(&caller), here.contains(&callee)) {
                (true, true) => <[_; 2]>::from(UnixStream::pair()?).map(|end| Some(end.into())),
                (true, false) => [remote.remove(&link), None],
                (false, _) => [None, remote.remove(&link)],
            };
            for (end, (own, peer)) in ends.into_iter().zip([(caller, callee), (callee, caller)]) {
                match end {
                    Some(end) if is_line => seats[own - here.start].lines.push((peer, end)),
                    Some(end) => seats[own - here.start].sockets[peer] = Some(end),
                    None => {}
                }
            }
        }
        Ok(seats)
    }
}
