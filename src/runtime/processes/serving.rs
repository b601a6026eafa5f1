//! The threads that serve a process's connections for as long as its run lasts.

use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

use super::line::Message;
use super::socket::Socket;
use super::wire::Wire;
use super::{Mail, Processes, TICK};
use crate::runtime::shared::{Shared, lock};
use crate::{Control, Result};

/// How long a failing process waits for the others' own accounts, which may be the cause.
const LAST_WORDS: Duration = Duration::from_secs(2);
const BEATS_IN_A_TIMEOUT: u32 = 8;

impl Processes {
    /// Runs all of this process's part, and meanwhile shows the others that it lives.
    pub fn attended<T>(&self, control: &Control, run: impl FnOnce() -> T) -> T {
        struct Over<'a>(&'a Processes);
        impl Drop for Over<'_> {
            fn drop(&mut self) {
                self.0.post(|mail| mail.over = true);
            }
        }
        std::thread::scope(|scope| {
            scope.spawn(|| self.keep_in_touch(control));
            let _over = Over(self);
            run()
        })
    }

    /// A pause must reach a process that waits for a server, and so comes to no meeting.
    fn keep_in_touch(&self, control: &Control) {
        let (mut has_paused, mut silence) = (false, Duration::ZERO);
        while !self.tick(lock(&self.mail)).over {
            if !has_paused && control.is_pausing() {
                has_paused = true;
                self.tell(&Message::Pause);
            }
            let board = control.board().filter(|_| self.index > 0);
            if let Some(position) = board.and_then(|board| board.position_to_tell()) {
                self.tell(&Message::Stands(position));
            }
            silence += TICK;
            if self.timeout.is_some_and(|timeout| silence >= timeout / BEATS_IN_A_TIMEOUT) {
                silence = Duration::ZERO;
                self.tell(&Message::Beat);
            }
        }
    }

    /// Runs this process's workers, with timely's connections and the lines served for as long.
    pub fn connected<T>(
        &self,
        shared: &Arc<Shared>,
        workers: impl FnOnce(Vec<AllocatorBuilder>) -> Result<T>,
    ) -> Result<T> {
        let wire = |(peer, socket): (usize, &Option<Socket>)| {
            let shared = shared.clone();
            let on_loss = move |cause| {
                shared.processes.iter().for_each(|all| all.note_loss(&shared, peer, cause));
            };
            socket.clone().map(|socket| Wire::new(socket, Arc::new(on_loss), self.sent.clone()))
        };
        let (wires, hooks) =
            (self.sockets.iter().enumerate().map(wire).collect(), Hooks::default());
        let inner = ProcessBuilder::new_typed_vector(shared.threads, hooks.refill.clone(), None);
        let (builders, network) =
            initialize_networking_from_sockets(inner, wires, self.index, shared.threads, hooks)?;
        std::thread::scope(|scope| {
            for (peer, line) in &self.lines {
                scope.spawn(|| {
                    while self.hear(shared, *peer, line) {}
                    self.post(|mail| mail.ended += 1);
                });
            }
            let result = workers(builders.into_iter().map(AllocatorBuilder::Tcp).collect());
            self.post(|mail| mail.over = true);
            self.tell(&Message::Goodbye);
            let patience = || shared.has_failed().then_some(LAST_WORDS);
            self.wait_until(|mail| mail.ended == self.lines.len(), patience);
            self.lines.iter().for_each(|(_, line)| line.close());
            scope.spawn(|| {
                drop(network);
                self.post(|mail| mail.drained = true);
            });
            // After a good run, timely's last parcels may still be on their way to another follower.
            let patience = || shared.has_failed().then_some(Duration::ZERO).or(self.timeout);
            self.wait_until(|mail| mail.drained, patience);
            self.sockets.iter().flatten().for_each(|socket| socket.shutdown(Shutdown::Both));
            result
        })
    }

    /// Only the time for which there is a limit counts towards it.
    fn wait_until(&self, is_so: impl Fn(&Mail) -> bool, limit: impl Fn() -> Option<Duration>) {
        let (mut mail, mut waited) = (lock(&self.mail), Duration::ZERO);
        while !is_so(&mail) {
            match limit() {
                Some(limit) if waited >= limit => return,
                Some(_) => waited += TICK,
                None => {}
            }
            mail = self.tick(mail);
        }
    }
}
