//! The file that `--hosts` names.

use std::net::ToSocketAddrs;

use crate::{Error, Result, Settings};

pub(crate) struct Hosts {
    /// As `host:port`. A name is looked up at each use, since a restarted peer may have moved.
    pub addresses: Vec<String>,
    /// Which of them this is.
    pub own: usize,
}

impl Hosts {
    /// `None` unless the job has several machines.
    pub fn read(settings: &Settings) -> Result<Option<Self>> {
        let Some((file, own)) = &settings.hosts else { return Ok(None) };
        let place = file.display();
        let bytes = std::fs::read(file)
            .map_err(|error| Error::usage(format_args!("--hosts {place}: {error}")))?;
        let text = String::from_utf8(bytes).map_err(|_| {
            Error::usage(format_args!("--hosts {place} is not UTF-8. Save it as plain text"))
        })?;
        let mut addresses = Vec::new();
        for (line, number) in
            text.trim_start_matches('\u{feff}').replace("\r\n", "\n").split(['\r', '\n']).zip(1..)
        {
            let address = line.split('#').next().unwrap_or_default().trim();
            let cause = match address {
                "" => continue,
                _ if !is_address(address) => "is no host:port, such as db1:7400 or [::1]:7400",
                _ if addresses.iter().any(|other| other == address) => {
                    "is there twice. Give each process a port of its own"
                }
                _ => {
                    addresses.push(address.to_owned());
                    continue;
                }
            };
            return Err(Error::usage(format_args!("{place}:{number}: {address:?} {cause}")));
        }
        if *own >= addresses.len() {
            return Err(Error::usage(format_args!(
                "--process {own}: {place} has {} addresses, which count from 0",
                addresses.len()
            )));
        }
        Ok((addresses.len() > 1).then_some(Self { addresses, own: *own }))
    }

    pub fn name(&self, host: usize) -> String {
        format!("process {host} ({})", self.addresses[host])
    }

    /// Whether the processes are sure to see the same local files.
    pub fn are_loopback(&self) -> bool {
        self.addresses.iter().all(|address| {
            address.to_socket_addrs().is_ok_and(|mut all| all.all(|one| one.ip().is_loopback()))
        })
    }
}

fn is_address(text: &str) -> bool {
    let Some((host, port)) = text.rsplit_once(':') else { return false };
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    port.parse::<u16>().is_ok_and(|port| port > 0)
        && ((is_name && !host.is_empty()) || text.parse::<std::net::SocketAddr>().is_ok())
}
