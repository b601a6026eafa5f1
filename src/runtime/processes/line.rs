//! Messages between the leading process and one other: a length, and then JSON.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Mutex;
use std::time::Duration;

use forebay_store::Checkpoint;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::socket::Socket;
use crate::ErrorKind;
use crate::commit::share::Share;
use crate::runtime::shared::{Blame, Outset, Published, lock};
use crate::watch::pulse::Position;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Welcome(Box<Outset>),
    /// Only shows that its process still runs.
    Beat,
    /// Where its workers stand still, for `--http`.
    Stands(Position),
    Notice(String),
    Pause,
    Share(Share),
    Committed {
        published: Published,
        live: Vec<Checkpoint>,
    },
    Failed {
        blame: Blame,
        kind: ErrorKind,
        message: String,
    },
    Goodbye,
}

pub(super) struct Line {
    socket: Socket,
    sending: Mutex<()>,
}

impl Line {
    /// Sending and receiving each fail after `timeout` without progress.
    pub fn new(socket: Socket, timeout: Option<Duration>) -> io::Result<Self> {
        socket.0.set_read_timeout(timeout)?;
        socket.0.set_write_timeout(timeout)?;
        Ok(Self { socket, sending: Mutex::default() })
    }

    /// A failure closes the line, and so shows to whoever receives on either end.
    pub fn send(&self, message: &Message) {
        let _turn = lock(&self.sending);
        if write_json(&self.socket, message).is_err() {
            // What the peer has sent is still to be read: it may say why it left.
            self.socket.shutdown(Shutdown::Write);
        }
    }

    pub fn receive(&self) -> io::Result<Message> {
        read_json(&self.socket)
    }

    /// Whether `receive` would find a message that was sent before this call.
    pub fn has_news(&self) -> bool {
        let mut byte = [std::mem::MaybeUninit::uninit()];
        let socket = &self.socket.0;
        let peeked = socket.set_nonblocking(true).and_then(|()| socket.peek(&mut byte));
        socket.set_nonblocking(false).and(peeked).is_ok_and(|waiting| waiting > 0)
    }

    pub fn close(&self) {
        self.socket.shutdown(Shutdown::Both);
    }
}

pub(super) fn write_json(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    to.write_all(&[&(body.len() as u64).to_be_bytes()[..], &body].concat())
}

pub(super) fn read_json<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let (mut length, mut body) = ([0; 8], Vec::new());
    from.read_exact(&mut length)?;
    from.take(u64::from_be_bytes(length)).read_to_end(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}
