//! A companion's process, which never outlives its worker.
//!
//! It runs in a process group with a watchdog: a shell that waits on a pipe from the worker, and
//! kills the group when that closes. That covers a worker's SIGKILL, and the companion's children.

use std::fs::Permissions;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use super::grpc::Address;
use crate::spec::Program;

const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _
[ -n "$1" ] && rm -f "$1/socket" && rmdir "$1"; kill -s KILL 0"#;
/// Whoever has it can pass for one of the job's processes, which no handler needs to.
const SECRET: &str = "FOREBAY_SECRET";
const POLL: Duration = Duration::from_millis(5);

pub struct Process {
    pub address: Address,
    /// Leads the group. Until it is reaped, no other group can have its number.
    watchdog: Child,
    child: Option<Child>,
    _folder: Option<TempDir>,
    _reservation: Option<Socket>,
}

impl Process {
    pub fn start(program: &Program) -> io::Result<Self> {
        let mut command = Command::new(&program.executable);
        command
            .env_remove(SECRET)
            .args(&program.arguments)
            .envs(program.environment.iter().cloned());
        let (address, folder, reservation) = if program.is_extended {
            let mut private = tempfile::Builder::new();
            let folder =
                private.prefix("forebay-").permissions(Permissions::from_mode(0o700)).tempdir()?;
            let socket = folder.path().join("socket");
            command.env("FOREBAY_COMPANION_SOCKET", &socket);
            (Address::Socket(socket), Some(folder), None)
        } else {
            let (port, reservation) = reserve_port()?;
            let config = format!("{{port={port};companion_process_count=1}}");
            command.env("YT_FLOW_MODE", "Worker").env("YT_FLOW_COMPANION_CONFIG", config);
            (Address::Loopback(port), None, reservation)
        };
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "watchdog"])
            .arg(folder.as_ref().map_or(Path::new(""), TempDir::path))
            .env_remove(SECRET)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| io::Error::other(format!("its watchdog needs /bin/sh: {error}")))?;
        let mut process =
            Self { address, watchdog, child: None, _folder: folder, _reservation: reservation };
        // The worker's standard output may be the job's results.
        command.stdin(Stdio::piped()).stdout(io::stderr());
        let group = process.group();
        match command.process_group(group.as_raw_pid()).spawn() {
            Ok(child) => process.child = Some(child),
            // A watchdog that is killed as it starts has made no group to join.
            Err(_) if getpgid(Some(group)) != Ok(group) => {
                return Err(io::Error::new(io::ErrorKind::Interrupted, "its watchdog was killed"));
            }
            Err(error) => return Err(error),
        }
        Ok(process)
    }

    pub fn group(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    /// How it ended, if it does so within `patience`.
    pub fn ended(&mut self, patience: Duration) -> Option<ExitStatus> {
        let mut waited = Duration::ZERO;
        loop {
            let status = self.child.as_mut()?.try_wait().ok().flatten();
            if status.is_some() || waited >= patience {
                return status;
            }
            std::thread::sleep(POLL);
            waited += POLL;
        }
    }

    /// Asks it to end, and kills it after `patience`.
    pub fn stop(mut self, patience: Duration) {
        let _ = kill_process_group(self.group(), Signal::TERM);
        self.ended(patience);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group(), Signal::KILL);
        for process in self.child.iter_mut().chain([&mut self.watchdog]) {
            // It may have left the group.
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// A free port, and a socket that keeps the system from giving it to anyone else.
///
/// Flow's SDKs share a port that is taken, so a worker could otherwise reach another's companion.
fn reserve_port() -> io::Result<(u16, Option<Socket>)> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    // With this, and as it never listens, it does not stand in the companion's way.
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
    let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
    // Other systems may route the worker's connection to it.
    Ok((address.port(), cfg!(target_os = "linux").then_some(socket)))
}
