//! Keeps other machines away from a companion that listens on every interface.
//!
//! Flow's SDKs have no setting for that. A network namespace would also cut off the handlers' own
//! calls, so the worker borrows the listening socket and ties it to the loopback device.

use std::io;

use rustix::process::Pid;

/// Confines the sockets on which the process group listens at `port`.
#[cfg(target_os = "linux")]
pub fn confine(group: Pid, port: u16) -> io::Result<()> {
    use rustix::process::{PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

    fn numbered(
        folder: &str,
    ) -> io::Result<impl Iterator<Item = (i32, std::path::PathBuf)> + use<>> {
        let entries = std::fs::read_dir(folder)?.flatten();
        Ok(entries.filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, it.path()))))
    }
    let is_socket = |path| {
        std::fs::read_link(path).is_ok_and(|target| target.to_string_lossy().starts_with("socket:"))
    };
    let mut outcome = Err(io::Error::other("its socket was not found"));
    let members = numbered("/proc")?.filter_map(|(number, _)| Pid::from_raw(number));
    for member in members.filter(|member| group_of(*member) == Some(group)) {
        let descriptors = numbered(&format!("/proc/{}/fd", member.as_raw_pid()));
        for (number, path) in descriptors.into_iter().flatten() {
            if !is_socket(path) {
                continue;
            }
            let borrowed = pidfd_open(member, PidfdFlags::empty())
                .and_then(|process| pidfd_getfd(process, number, PidfdGetfdFlags::empty()));
            let socket = match borrowed {
                Ok(descriptor) => socket2::Socket::from(descriptor),
                Err(error) => {
                    outcome = outcome.map_err(|_| error.into());
                    continue;
                }
            };
            let address = socket.local_addr().ok().and_then(|address| address.as_socket());
            if address.is_some_and(|address| address.port() == port) && socket.is_listener()? {
                if socket.device()?.as_deref() != Some(b"lo") {
                    socket.bind_device(Some(b"lo"))?;
                }
                outcome = Ok(());
            }
        }
    }
    outcome
}

#[cfg(target_os = "linux")]
fn group_of(process: Pid) -> Option<Pid> {
    let status = std::fs::read(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    // After the name come the state, the parent and the group.
    let status = String::from_utf8_lossy(&status);
    Pid::from_raw(status.rsplit_once(") ")?.1.split(' ').nth(2)?.parse().ok()?)
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_: Pid, _: u16) -> io::Result<()> {
    Err(io::Error::other("that needs Linux"))
}
