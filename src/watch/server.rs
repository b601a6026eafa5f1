//! Takes connections, each on a thread of its own, within bounds on their number and time.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use forebay_value::Time;

use super::http::{Request, Response, converse};
use crate::runtime::environment::{Clock, has_elapsed};

/// A further one ends the oldest, so that idle clients cannot shut out a health check.
const MOST_CONNECTIONS: usize = 32;
const LONGEST_CONNECTION: Duration = Duration::from_secs(30);
/// Nothing portable wakes a thread that blocks in `accept`, so the listener is polled.
const POLL: Duration = Duration::from_millis(20);

type Answer = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

/// Dropping it frees the port, and ends all connections.
pub(crate) struct Server {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(super) fn start(
        listener: TcpListener,
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let ((stop, stopped), answer) = (channel(), Arc::new(answer) as Answer);
        let thread = Builder::new().name("forebay-http".into());
        let thread = thread.spawn(move || accept(&listener, &answer, &stopped))?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Dropping it ends any read or write that its thread is in.
struct Connection {
    stream: Weak<TcpStream>,
    began: Time,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.stream.upgrade().map(|stream| stream.shutdown(Shutdown::Both));
    }
}

fn accept(listener: &TcpListener, answer: &Answer, stopped: &Receiver<()>) {
    let mut open = VecDeque::<Connection>::new();
    while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        let now = Clock::System.now();
        open.retain(|connection| {
            connection.stream.strong_count() > 0
                && !has_elapsed(connection.began, LONGEST_CONNECTION, now)
        });
        // So few at once that each has time to be answered, and a flood costs the job little.
        for stream in listener.incoming().map_while(Result::ok).take(MOST_CONNECTIONS / 4) {
            if open.len() == MOST_CONNECTIONS {
                open.pop_front();
            }
            let (stream, answer) = (Arc::new(stream), answer.clone());
            open.push_back(Connection { stream: Arc::downgrade(&stream), began: now });
            // A client that goes away, or that no thread can be had for, is no concern of the job's.
            let _ = Builder::new().name("forebay-http".into()).spawn(move || {
                stream.set_nonblocking(false).and_then(|()| converse(&stream, &*answer))
            });
        }
    }
}
