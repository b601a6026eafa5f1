//! A job in several processes.
//!
//! Workers meet over timely, as threads do. Beside that, the leading process has a line to each
//! other one, for what must not wait for a meeting: shares of a commit, failures and notices.

pub(crate) mod assembly;
mod greeting;
pub(crate) mod hosts;
pub(crate) mod likeness;
mod line;
pub(crate) mod seat;
mod serving;
mod socket;
mod wire;

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use forebay_store::Checkpoint;
use forebay_value::format_duration;

use self::hosts::Hosts;
use self::line::{Line, Message};
use self::seat::Seat;
use self::socket::Socket;
use super::shared::{Blame, Outset, Shared, lock};
use super::turns::Turns;
use crate::commit::share::Share;
use crate::{Control, Error, Result, Settings};

const TICK: Duration = Duration::from_millis(20);
/// A process that is lost may have said why, and that counts for more.
const LOST: Blame = (usize::MAX, 0);

pub(crate) struct Processes {
    pub index: usize,
    pub count: usize,
    /// How many of them each machine has.
    pub per_host: usize,
    /// Whether a path may mean another file to each.
    #[cfg_attr(not(any(feature = "postgres", feature = "sqlite")), allow(dead_code))]
    pub are_apart: bool,
    /// In a simulation, the turns that the workers of all processes take.
    pub turns: Option<Arc<Turns>>,
    /// How messages name each process.
    names: Vec<String>,
    /// How long a peer may be silent. Forks on one machine have no limit, so one can be debugged.
    timeout: Option<Duration>,
    /// By process: timely's connection, and the line if there is one.
    sockets: Vec<Option<Socket>>,
    lines: Vec<(usize, Line)>,
    sent: Arc<AtomicU64>,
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
    /// Whether timely's threads have.
    drained: bool,
}

impl Processes {
    pub fn new(seat: Seat, hosts: Option<&Hosts>, settings: &Settings) -> Result<Self> {
        let (count, per_host) = (seat.sockets.len(), seat.per_host(hosts));
        let Seat { index, sockets, lines } = seat;
        let hosts = hosts.filter(|hosts| hosts.addresses.len() <= count);
        let name = |process| match hosts {
            None => format!("worker process {process}"),
            Some(hosts) if process % per_host == 0 => hosts.name(process / per_host),
            Some(hosts) => {
                format!("worker {} of {}", process % per_host, hosts.name(process / per_host))
            }
        };
        let timeout = hosts.map(|_| settings.peer_timeout);
        let line = |(peer, end)| Ok((peer, Line::new(Socket::from(end), timeout)?));
        Ok(Self {
            index,
            count,
            per_host,
            are_apart: hosts.is_some_and(|hosts| !hosts.are_loopback()),
            turns: None,
            names: (0..count).map(name).collect(),
            timeout,
            sockets: sockets.into_iter().map(|end| end.map(Socket::from)).collect(),
            lines: lines.into_iter().map(line).collect::<Result<_>>()?,
            sent: Arc::default(),
            mail: Mutex::default(),
            arrival: Condvar::new(),
        })
    }

    /// How many bytes this process's workers have sent to those of others.
    pub fn bytes_sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }

    fn tell(&self, message: &Message) {
        self.lines.iter().for_each(|(_, line)| line.send(message));
    }

    fn lost(&self, peer: usize, cause: ErrorKind) -> Error {
        let fate = match (cause, self.timeout) {
            (ErrorKind::WouldBlock | ErrorKind::TimedOut, Some(timeout)) => {
                format!(
                    "is frozen or cut off, and has been silent for {}",
                    format_duration(timeout)
                )
            }
            _ => "is gone".into(),
        };
        Error::state(format_args!(
            "{} {fate}, so the job stops. What was committed stays: run it again to go on",
            self.names[peer]
        ))
    }

    pub fn welcome(&self, outset: &Outset) {
        self.tell(&Message::Welcome(Box::new(outset.clone())));
    }

    pub fn await_welcome(&self, control: &Control) -> Result<Outset> {
        loop {
            match self.lines[0].1.receive().map_err(|error| self.lost(0, error.kind()))? {
                Message::Welcome(outset) => return Ok(*outset),
                Message::Failed { kind, message, .. } => return Err(Error::of(kind, message)),
                Message::Pause => control.pause(),
                _ => {}
            }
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
                None if self.turns.is_none() => mail = self.tick(mail),
                None => {
                    drop(mail);
                    shared.pass_turn(self.index * shared.threads);
                    mail = lock(&self.mail);
                }
            }
        }
    }

    fn tick<'a>(&self, mail: MutexGuard<'a, Mail>) -> MutexGuard<'a, Mail> {
        self.arrival.wait_timeout(mail, TICK).unwrap_or_else(PoisonError::into_inner).0
    }

    fn post(&self, change: impl FnOnce(&mut Mail)) {
        change(&mut lock(&self.mail));
        self.arrival.notify_all();
    }

    /// Takes in the messages that have come. A simulation has no threads to listen for them.
    pub fn catch_up(&self, shared: &Shared) {
        for (peer, line) in &self.lines {
            while line.has_news() && self.hear(shared, *peer, line) {}
        }
    }

    /// Waits for a message and acts on it. Returns whether more may follow.
    fn hear(&self, shared: &Shared, peer: usize, line: &Line) -> bool {
        match line.receive() {
            Ok(Message::Beat | Message::Welcome(_)) => {}
            Ok(Message::Stands(position)) => {
                shared.settings.control.board().inspect(|board| board.hear(peer, position));
            }
            Ok(Message::Notice(notice)) => shared.notify(&notice),
            Ok(Message::Pause) => shared.settings.control.pause(),
            Ok(Message::Share(share)) => self.post(|mail| mail.shares.push(share)),
            Ok(Message::Committed { published, live }) => {
                *lock(&shared.published) = published;
                self.post(|mail| mail.commits.push_back(live));
            }
            Ok(Message::Failed { blame, kind, message }) => {
                self.hear_failure(shared, peer, blame, Error::of(kind, message));
            }
            Ok(Message::Goodbye) => return false,
            Err(error) => {
                self.note_loss(shared, peer, error.kind());
                return false;
            }
        }
        true
    }

    /// The leader passes a failure on to all the others, and says on which machine it was.
    fn hear_failure(&self, shared: &Shared, peer: usize, blame: Blame, error: Error) {
        let name = &self.names[peer];
        if self.index > 0 {
            shared.note_failure(blame, error);
        } else if peer < self.per_host || blame == LOST || error.to_string().contains(name) {
            shared.fail(blame, error);
        } else {
            shared.fail(blame, error.at(name));
        }
    }

    fn note_loss(&self, shared: &Shared, peer: usize, cause: ErrorKind) {
        if !lock(&self.mail).over && !shared.has_failed() {
            shared.fail(LOST, self.lost(peer, cause));
        }
    }
}
