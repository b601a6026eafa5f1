//! Where `--http` listens, and under which names it answers there.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, TcpListener};

use crate::{Error, Result};

pub(super) struct Address {
    /// The host as it was given.
    name: String,
    bound: SocketAddr,
}

pub(super) fn listen(text: &str) -> Result<(TcpListener, Address)> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let name = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let name = name.or((!host.contains([':', '/'])).then_some(host));
    let Some((name, port)) = name.zip(port.parse::<u16>().ok()) else {
        return Err(Error::usage(format_args!(
            "--http {text:?}: give a port such as 9090, or a host and port such as 0.0.0.0:9090"
        )));
    };
    let name = if name.is_empty() { "127.0.0.1" } else { name };
    let listener = TcpListener::bind((name, port)).map_err(|error| {
        Error::usage(match error.kind() {
            ErrorKind::AddrInUse => format!(
                "--http {text:?}: port {port} is in use. Give another, or 0 for any free one"
            ),
            _ => format!(
                "--http {text:?}: cannot listen there: {error}. \
                 Give a port alone, or with an address of this machine"
            ),
        })
    })?;
    let bound = listener.local_addr()?;
    Ok((listener, Address { name: name.into(), bound }))
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

impl Address {
    pub fn url(&self) -> String {
        format!("http://{}/", self.bound)
    }

    pub fn announcement(&self) -> String {
        let warning = match is_loopback(self.bound.ip()) {
            true => "",
            false => " (whoever can reach it can read the job's state)",
        };
        format!("watch the job at {}{warning}", self.url())
    }

    /// A foreign site can point its own name at loopback, and a browser would then let it read the
    /// answers. The port is not compared, since a tunnel changes it.
    pub fn answers_to(&self, host: &str) -> bool {
        let name = match host.strip_prefix('[') {
            Some(rest) => rest.split(']').next(),
            None => host.split(':').next(),
        };
        let name = name.unwrap_or_default();
        !is_loopback(self.bound.ip())
            || name.parse().is_ok_and(is_loopback)
            || ["localhost", &self.name].iter().any(|known| name.eq_ignore_ascii_case(known))
    }
}
