//! Messages between the leading process and one other: a length, and then JSON.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::Mutex;

use forebay_store::Checkpoint;
use serde::{Deserialize, Serialize};

use super::Socket;
use crate::ErrorKind;
use crate::commit::share::Share;
use crate::runtime::shared::{Blame, Outset, Published, lock};

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Welcome(Box<Outset>),
    Notice(String),
    Pause,
    Share(Share),
    Committed { published: Published, live: Vec<Checkpoint> },
    Failed { blame: Blame, kind: ErrorKind, message: String },
    Goodbye,
}

pub(super) struct Line {
    socket: Socket,
    sending: Mutex<()>,
}

impl Line {
    pub fn new(socket: Socket) -> Self {
        Self { socket, sending: Mutex::default() }
    }

    /// A failure closes the line, and so shows to whoever receives on either end.
    pub fn send(&self, message: &Message) {
        let send = || {
            let body = serde_json::to_vec(message)?;
            let _turn = lock(&self.sending);
            (&self.socket).write_all(&[&(body.len() as u64).to_be_bytes()[..], &body].concat())
        };
        if send().is_err() {
            // What the peer has sent is still to be read: it may say why it left.
            self.socket.shutdown(Shutdown::Write);
        }
    }

    /// `None` once the line is broken.
    pub fn receive(&self) -> Option<Message> {
        let (mut length, mut body) = ([0; 8], Vec::new());
        (&self.socket).read_exact(&mut length).ok()?;
        (&self.socket).take(u64::from_be_bytes(length)).read_to_end(&mut body).ok()?;
        serde_json::from_slice(&body).ok()
    }

    pub fn close(&self) {
        self.socket.shutdown(Shutdown::Both);
    }
}
