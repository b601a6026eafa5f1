//! A job in several processes.
//!
//! Workers meet over timely, as threads do. Beside that, the leading process has a line to each
//! other one, for what must not wait for a meeting: shares of a commit, failures and notices.

mod line;
mod socket;
mod wire;

use std::collections::VecDeque;
use std::net::Shutdown;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use forebay_store::Checkpoint;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

use self::line::{Line, Message};
pub(crate) use self::socket::Socket;
use self::wire::Wire;
use super::shared::{Blame, Outset, Shared, lock};
use crate::commit::share::Share;
use crate::{Error, Result};

const TICK: Duration = Duration::from_millis(20);
/// How many ticks a failing process waits for the others' own accounts, which may be the cause.
const LAST_WORDS: u32 = 100;
/// A process that is lost may have said why, and that counts for more.
const LOST: Blame = (usize::MAX, 0);

pub(crate) struct Processes {
    pub index: usize,
    pub count: usize,
    /// How messages name each process.
    names: Vec<String>,
    /// By process: timely's connection, and the line if there is one.
    sockets: Vec<Option<Socket>>,
    lines: Vec<(usize, Line)>,
    mail: Mutex<Mail>,
    arrival: Condvar,
}

#[derive(Default)]
struct Mail {
    shares: Vec<Share>,
    /// For each commit, the checkpoints that are kept after it.
    commits: VecDeque<Vec<Checkpoint>>,
    /// How many lines have ended.
    ended: usize,
    /// Whether this process's workers have.
    over: bool,
}

impl Processes {
    /// `sockets` has one for each other process. `lines` has one for each follower, or the leader.
    pub fn new(
        index: usize,
        names: Vec<String>,
        sockets: Vec<Option<Socket>>,
        lines: Vec<(usize, Socket)>,
    ) -> Self {
        let lines = lines.into_iter().map(|(peer, socket)| (peer, Line::new(socket))).collect();
        let (count, (mail, arrival)) = (sockets.len(), Default::default());
        Self { index, count, names, sockets, lines, mail, arrival }
    }

    fn tell(&self, message: &Message) {
        self.lines.iter().for_each(|(_, line)| line.send(message));
    }

    fn lost(&self, peer: usize) -> Error {
        Error::state(format_args!(
            "{} is gone, so the job stops. What was committed stays: run it again to go on",
            self.names[peer]
        ))
    }

    pub fn welcome(&self, outset: &Outset) {
        self.tell(&Message::Welcome(Box::new(outset.clone())));
    }

    pub fn await_welcome(&self) -> Result<Outset> {
        match self.lines[0].1.receive() {
            Some(Message::Welcome(outset)) => Ok(*outset),
            Some(Message::Failed { kind, message, .. }) => Err(Error::of(kind, message)),
            _ => Err(self.lost(0)),
        }
    }

    pub fn notify(&self, notice: &str) {
        self.tell(&Message::Notice(notice.into()));
    }

    pub fn report(&self, blame: Blame, error: &Error) {
        self.tell(&Message::Failed { blame, kind: error.kind(), message: error.to_string() });
    }

    /// For the leader: the other processes' shares of the commit under way.
    pub fn collect_shares(&self, shared: &Shared) -> Result<Vec<Share>> {
        let mut shares = self.await_mail(shared, |mail| {
            (mail.shares.len() == self.count - 1).then(|| std::mem::take(&mut mail.shares))
        })?;
        shares.sort_by_key(|share| share.shards.first().map(|shard| shard.groups.start));
        Ok(shares)
    }

    /// For the leader, once a commit is published.
    pub fn announce(&self, shared: &Shared, live: &[Checkpoint]) {
        let published = lock(&shared.published).clone();
        self.tell(&Message::Committed { published, live: live.into() });
    }

    /// For a follower: waits for the commit, and returns the checkpoints that are kept after it.
    pub fn hand_in(&self, shared: &Shared, share: Share) -> Result<Vec<Checkpoint>> {
        self.tell(&Message::Share(share));
        self.await_mail(shared, |mail| mail.commits.pop_front())
    }

    fn await_mail<T>(&self, shared: &Shared, take: impl Fn(&mut Mail) -> Option<T>) -> Result<T> {
        let mut mail = lock(&self.mail);
        loop {
            match take(&mut mail) {
                Some(taken) => return Ok(taken),
                None if shared.has_failed() => return Err(Error::echo()),
                None => mail = self.tick(mail),
            }
        }
    }

    fn tick<'a>(&self, mail: std::sync::MutexGuard<'a, Mail>) -> std::sync::MutexGuard<'a, Mail> {
        self.arrival.wait_timeout(mail, TICK).unwrap_or_else(PoisonError::into_inner).0
    }

    fn post(&self, change: impl FnOnce(&mut Mail)) {
        change(&mut lock(&self.mail));
        self.arrival.notify_all();
    }

    fn listen(&self, shared: &Shared, peer: usize, line: &Line) {
        loop {
            match line.receive() {
                Some(Message::Notice(notice)) => shared.notify(&notice),
                Some(Message::Pause) => shared.settings.control.pause(),
                Some(Message::Share(share)) => self.post(|mail| mail.shares.push(share)),
                Some(Message::Committed { published, live }) => {
                    *lock(&shared.published) = published;
                    self.post(|mail| mail.commits.push_back(live));
                }
                // The leader passes it on to all the others.
                Some(Message::Failed { blame, kind, message }) if self.index == 0 => {
                    shared.fail(blame, Error::of(kind, message));
                }
                Some(Message::Failed { blame, kind, message }) => {
                    shared.note_failure(blame, Error::of(kind, message));
                }
                Some(Message::Goodbye) => break,
                Some(Message::Welcome(_)) | None => {
                    self.note_loss(shared, peer);
                    break;
                }
            }
        }
        self.post(|mail| mail.ended += 1);
    }

    fn note_loss(&self, shared: &Shared, peer: usize) {
        if !lock(&self.mail).over && !shared.has_failed() {
            shared.fail(LOST, self.lost(peer));
        }
    }

    /// A pause must reach a process that waits for a server, and so comes to no meeting.
    fn pass_on_pause(&self, shared: &Shared) {
        let mut mail = lock(&self.mail);
        while !mail.over {
            if shared.settings.control.is_pausing() {
                drop(mail);
                return self.tell(&Message::Pause);
            }
            mail = self.tick(mail);
        }
    }

    /// Runs this process's workers, with the connections served for as long.
    pub fn connected<T>(
        &self,
        shared: &Arc<Shared>,
        workers: impl FnOnce(Vec<AllocatorBuilder>) -> Result<T>,
    ) -> Result<T> {
        let wire = |(peer, socket): (usize, &Option<Socket>)| {
            let shared = shared.clone();
            let on_loss =
                move || shared.processes.iter().for_each(|all| all.note_loss(&shared, peer));
            socket.as_ref().map(|socket| Wire::new(socket.clone(), Arc::new(on_loss)))
        };
        let (wires, hooks) =
            (self.sockets.iter().enumerate().map(wire).collect(), Hooks::default());
        let inner = ProcessBuilder::new_typed_vector(shared.threads, hooks.refill.clone(), None);
        let (builders, network) =
            initialize_networking_from_sockets(inner, wires, self.index, shared.threads, hooks)?;
        std::thread::scope(|scope| {
            for (peer, line) in &self.lines {
                scope.spawn(|| self.listen(shared, *peer, line));
            }
            scope.spawn(|| self.pass_on_pause(shared));
            let result = workers(builders.into_iter().map(AllocatorBuilder::Tcp).collect());
            self.post(|mail| mail.over = true);
            self.tell(&Message::Goodbye);
            let (mut mail, mut ticks) = (lock(&self.mail), 0);
            while mail.ended < self.lines.len() && (ticks < LAST_WORDS || !shared.has_failed()) {
                (mail, ticks) = (self.tick(mail), ticks + u32::from(shared.has_failed()));
            }
            drop(mail);
            self.lines.iter().for_each(|(_, line)| line.close());
            // After a good run, timely's last parcels may still be on their way to another follower.
            if shared.has_failed() {
                self.sockets.iter().flatten().for_each(|socket| socket.shutdown(Shutdown::Both));
            }
            drop(network);
            result
        })
    }
}
