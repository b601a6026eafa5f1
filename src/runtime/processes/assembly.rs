//! The wait for all of `--hosts` to be there. They may come in any order, and go and come again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;
use std::thread::{Scope, sleep};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

use super::greeting::{Greeter, Hello, Miss, Terms};
use super::hosts::Hosts;
use super::seat::{Link, Seat};
use crate::runtime::shared::lock;
use crate::state::key::GROUPS;
use crate::{Error, Result, Settings};

const SECRET: &str = "FOREBAY_SECRET";
const TICK: Duration = Duration::from_millis(10);
const REDIAL: Duration = Duration::from_millis(50);
const GREETING: Duration = Duration::from_secs(3);
/// In ticks: how long a process that must leave stays, so that the others can find out why.
const LINGER: u32 = 100;
const FIRST_NOTICE: u32 = 200;
/// Beyond this many callers that have yet to prove the secret, the oldest is dropped.
const MOST_STRANGERS: usize = 64;

struct Assembly<'a> {
    hosts: &'a Hosts,
    settings: &'a Settings,
    greeter: Greeter,
    /// How many processes each host has.
    forks: usize,
    /// The links with one end here.
    wanted: BTreeSet<Link>,
    state: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    links: BTreeMap<Link, TcpStream>,
    /// The callers that are being greeted, by the order of their calls.
    strangers: BTreeMap<u64, TcpStream>,
    /// By host, why the last call to it failed.
    causes: BTreeMap<usize, String>,
    refusal: Option<Error>,
    has_warned: bool,
    is_over: bool,
}

/// Connects to the other hosts, if there are any, and gives the seats of this one's processes.
/// It has `forks` processes of `threads` workers each.
pub(crate) fn assemble(
    settings: &Settings,
    hosts: Option<&Hosts>,
    forks: usize,
    threads: usize,
) -> Result<Vec<Seat>> {
    let Some(hosts) = hosts else { return Ok(Vec::new()) };
    let processes = hosts.addresses.len() * forks;
    if processes * threads > usize::from(GROUPS) {
        return Err(Error::usage(format_args!(
            "{} hosts of {} workers each are more than a job's {GROUPS} key groups. Lower --workers",
            hosts.addresses.len(),
            forks * threads
        )));
    }
    let secret = secret().ok_or_else(|| {
        Error::usage(format_args!(
            "--hosts needs {SECRET} in the environment: the same long random text for all processes"
        ))
    })?;
    let here = hosts.own * forks..(hosts.own + 1) * forks;
    let crosses = |link: &Link| here.contains(&link.caller) != here.contains(&link.callee);
    let terms = terms(settings, hosts, forks, threads);
    let assembly = Assembly {
        hosts,
        settings,
        greeter: Greeter { secret, host: hosts.own, terms },
        forks,
        wanted: Link::all(processes).filter(crosses).collect(),
        state: Mutex::default(),
    };
    let mut remote = BTreeMap::new();
    for (link, stream) in assembly.gather()? {
        tune(&stream, settings.peer_timeout)?;
        remote.insert(link, stream.into());
    }
    Ok(Seat::linked(here, processes, remote)?)
}

pub(super) fn secret() -> Option<Vec<u8>> {
    std::env::var_os(SECRET).map(OsStringExt::into_vec).filter(|secret| !secret.is_empty())
}

fn terms(settings: &Settings, hosts: &Hosts, forks: usize, threads: usize) -> Terms {
    let terms = [
        ("Forebay version", env!("CARGO_PKG_VERSION").into()),
        ("number of key groups", GROUPS.to_string()),
        ("number of --hosts", hosts.addresses.len().to_string()),
        ("number of --workers", (forks * threads).to_string()),
        ("number of workers in each process", threads.to_string()),
        ("--peer-timeout", forebay_value::format_duration(settings.peer_timeout)),
    ];
    terms.map(|(term, value)| (term.into(), value)).into()
}

/// The system then ends a connection whose peer is cut off, though nothing is being sent.
fn tune(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    let (socket, second) = (SockRef::from(stream), Duration::from_secs(1));
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(second).with_interval(second))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(timeout + second))?;
    stream.set_read_timeout(None)?;
    stream.set_write_timeout(None)?;
    stream.set_nonblocking(false)
}

fn prepare_greeting(stream: &TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(GREETING))?;
    stream.set_write_timeout(Some(GREETING))
}

fn is_open(stream: &TcpStream) -> bool {
    match stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0])) {
        Ok(waiting) => waiting > 0,
        Err(error) => error.kind() == ErrorKind::WouldBlock,
    }
}

impl Assembly<'_> {
    fn gather(&self) -> Result<BTreeMap<Link, TcpStream>> {
        let address = &self.hosts.addresses[self.hosts.own];
        let listener = TcpListener::bind(address).map_err(|error| {
            Error::usage(format_args!(
                "cannot listen on {address}: {error}. Line --process of --hosts must be a free \
                 address of this machine"
            ))
        })?;
        listener.set_nonblocking(true)?;
        std::thread::scope(|scope| {
            let calls = self.wanted.iter().filter(|link| self.host_of(link.caller).is_none());
            for host in BTreeSet::from_iter(calls.filter_map(|link| self.host_of(link.callee))) {
                scope.spawn(move || self.keep_calling(host));
            }
            let links = self.attend(&listener, scope);
            let mut state = lock(&self.state);
            state.is_over = true;
            state.strangers.values().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
            links
        })
    }

    /// The host of a process, unless it is this one.
    fn host_of(&self, process: usize) -> Option<usize> {
        Some(process / self.forks).filter(|host| *host != self.hosts.own)
    }

    fn peer_of(&self, link: &Link) -> Option<usize> {
        self.host_of(link.caller).or(self.host_of(link.callee))
    }

    /// Answers calls until all links are there at once.
    fn attend<'s>(
        &'s self,
        listener: &TcpListener,
        scope: &'s Scope<'s, '_>,
    ) -> Result<BTreeMap<Link, TcpStream>> {
        let (mut calls, mut ticks, mut lingered, mut next_notice) = (0, 0, 0, FIRST_NOTICE);
        loop {
            for _ in 0..MOST_STRANGERS {
                let Ok((stream, from)) = listener.accept() else { break };
                calls += 1;
                self.admit(calls, &stream);
                scope.spawn(move || self.answer(calls, stream, from));
            }
            let mut state = lock(&self.state);
            state.links.retain(|_, stream| is_open(stream));
            if state.refusal.is_some() {
                lingered += 1;
            } else if state.links.len() == self.wanted.len() {
                state.is_over = true;
                return Ok(std::mem::take(&mut state.links));
            }
            if let Some(refusal) = state.refusal.take_if(|_| lingered > LINGER) {
                return Err(refusal);
            }
            if self.settings.control.is_pausing() {
                let absent = self.absent(&state);
                return Err(Error::new(format_args!("stopped while waiting for {absent}")));
            }
            let absent = (ticks == next_notice).then(|| self.absent(&state));
            drop(state);
            if let Some(absent) = absent {
                self.settings.control.notify(&format!("Waiting for {absent}."));
                next_notice = next_notice.saturating_mul(4);
            }
            sleep(TICK);
            ticks = ticks.saturating_add(1);
        }
    }

    fn absent(&self, state: &Gathered) -> String {
        let missing = self.wanted.iter().filter(|link| !state.links.contains_key(link));
        let hosts = BTreeSet::from_iter(missing.filter_map(|link| self.peer_of(link)));
        let named = hosts.into_iter().map(|host| match state.causes.get(&host) {
            Some(cause) => format!("{}: {cause}", self.hosts.name(host)),
            None => self.hosts.name(host),
        });
        Vec::from_iter(named).join("; ")
    }

    fn admit(&self, call: u64, stream: &TcpStream) {
        let strangers = &mut lock(&self.state).strangers;
        strangers.extend(stream.try_clone().map(|stream| (call, stream)));
        if strangers.len() > MOST_STRANGERS {
            strangers.pop_first().map(|(_, oldest)| oldest.shutdown(Shutdown::Both));
        }
    }

    /// A caller that does not prove the secret could be anyone, so it never stops this process.
    fn answer(&self, call: u64, stream: TcpStream, from: SocketAddr) {
        let greeted = prepare_greeting(&stream).map_err(Miss::from);
        let greeted = greeted.and_then(|()| self.greeter.answer(&stream));
        lock(&self.state).strangers.remove(&call);
        match greeted {
            Ok(hello) => self.keep(stream, &hello, None),
            Err(Miss::Secret) if !std::mem::replace(&mut lock(&self.state).has_warned, true) => {
                let notice = format!("A caller from {} has another {SECRET}.", from.ip());
                self.settings.control.notify(&notice);
            }
            Err(_) => {}
        }
    }

    fn keep_calling(&self, host: usize) {
        let is_due = |link: &&Link| self.host_of(link.callee) == Some(host);
        loop {
            let state = lock(&self.state);
            if state.is_over || state.refusal.is_some() {
                return;
            }
            let next = self.wanted.iter().filter(is_due).find(|it| !state.links.contains_key(it));
            drop(state);
            match next.map(|link| self.call(host, *link)) {
                Some(Ok(())) => continue,
                Some(Err(Miss::Secret)) => self.refuse(format_args!(
                    "{} has another {SECRET}. Give all processes the same",
                    self.hosts.name(host)
                )),
                Some(Err(Miss::Away(error))) => {
                    lock(&self.state).causes.insert(host, error.to_string());
                }
                None => {}
            }
            sleep(REDIAL);
        }
    }

    fn call(&self, host: usize, link: Link) -> Result<(), Miss> {
        let mut stream = Err(io::Error::other("the name has no address"));
        for address in self.hosts.addresses[host].to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, GREETING));
        }
        let stream = stream?;
        prepare_greeting(&stream)?;
        let hello = self.greeter.call(&stream, link)?;
        self.keep(stream, &hello, Some(host));
        Ok(())
    }

    /// A newer link replaces an older one, whose process has been started again.
    fn keep(&self, stream: TcpStream, hello: &Hello, called: Option<usize>) {
        let name = match self.hosts.addresses.get(called.unwrap_or(hello.host)) {
            Some(address) => format!("process {} ({address})", hello.host),
            None => format!("process {}", hello.host),
        };
        if let Some(difference) = self.greeter.difference(&hello.terms) {
            self.refuse(format_args!("{name} {difference}. They must be the same"));
        } else if !self.wanted.contains(&hello.link)
            || self.peer_of(&hello.link) != Some(hello.host)
        {
            self.refuse(format_args!(
                "{name} has the addresses in another order. Give all processes the same --hosts"
            ));
        } else {
            let mut state = lock(&self.state);
            state.causes.remove(&hello.host);
            state.links.insert(hello.link, stream);
        }
    }

    fn refuse(&self, message: std::fmt::Arguments<'_>) {
        lock(&self.state).refusal.get_or_insert_with(|| Error::usage(message));
    }
}
