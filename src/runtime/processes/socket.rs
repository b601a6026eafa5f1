//! A connection to another process, on this machine or another.

use std::io::{Read, Result, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Socket(pub Arc<socket2::Socket>);

impl From<OwnedFd> for Socket {
    fn from(connection: OwnedFd) -> Self {
        Self(Arc::new(connection.into()))
    }
}

impl Socket {
    /// A connection that is broken already needs no more ending.
    pub fn shutdown(&self, how: Shutdown) {
        let _ = self.0.shutdown(how);
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}
