//! A socket as timely reads and writes it.
//!
//! timely panics when a connection breaks. So a break is reported beside it, and shown to timely as
//! the end of the message under way, which is withheld, and then as an orderly close.

use std::io::{ErrorKind, Read, Result, Write};
use std::net::Shutdown;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

use super::socket::Socket;

/// Six numbers. All zeros is how timely closes a connection.
const HEADER: usize = 48;
const READ_BYTES: usize = 256 << 10;

type OnLoss = Arc<dyn Fn(ErrorKind) + Send + Sync>;

pub(super) struct Wire {
    socket: Socket,
    on_loss: OnLoss,
    sent: Arc<AtomicU64>,
    buffer: Vec<u8>,
    /// The whole messages in the buffer that are still to be handed on. A part of one may follow.
    whole: Range<usize>,
    filled: usize,
    closed: bool,
}

impl Wire {
    pub fn new(socket: Socket, on_loss: OnLoss, sent: Arc<AtomicU64>) -> Self {
        Self { socket, on_loss, sent, buffer: Vec::new(), whole: 0..0, filled: 0, closed: false }
    }

    fn fill(&mut self) {
        if self.whole.end > 0 {
            self.buffer.copy_within(self.whole.end..self.filled, 0);
            (self.filled, self.whole) = (self.filled - self.whole.end, 0..0);
        }
        if self.buffer.len() < self.filled + READ_BYTES {
            self.buffer.resize(self.filled + READ_BYTES, 0);
        }
        match (&self.socket).read(&mut self.buffer[self.filled..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            ended @ (Ok(0) | Err(_)) => {
                (self.on_loss)(ended.map_or_else(|error| error.kind(), |_| ErrorKind::BrokenPipe));
                self.buffer[..HEADER].fill(0);
                self.filled = HEADER;
            }
            Ok(read) => self.filled += read,
        }
        while let Some(header) = MessageHeader::try_read(&self.buffer[self.whole.end..self.filled])
        {
            self.whole.end += header.required_bytes();
            if header.length == 0 {
                self.closed = true;
                break;
            }
        }
    }
}

impl Read for Wire {
    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        while self.whole.is_empty() && !self.closed {
            self.fill();
        }
        let read = (&self.buffer[self.whole.clone()]).read(out)?;
        self.whole.start += read;
        Ok(read)
    }
}

impl Write for Wire {
    /// The reading side reports a break, once it has read all that came before it.
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if (&self.socket).write_all(bytes).is_err() {
            self.socket.shutdown(Shutdown::Write);
        }
        self.sent.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Stream for Wire {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self::new(self.socket.clone(), self.on_loss.clone(), self.sent.clone()))
    }

    fn set_nonblocking(&self, _: bool) -> Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> Result<()> {
        self.socket.shutdown(how);
        Ok(())
    }
}
