//! A worker's companion: started, asked, and started again when it dies.
//!
//! A companion keeps nothing, and a batch changes nothing until its whole reply has come. So
//! sending a batch again loses and doubles nothing.

mod confinement;
mod grpc;
mod process;
pub mod wire;

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Once;
use std::time::Duration;

use bytes::Bytes;
use forebay::{Error, Result};
use forebay_value::format_duration;
use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};

use self::grpc::{Address, Channel, Fault, framed};
use self::process::Process;
use crate::spec::Program;

/// How often one request may lose its companion.
const MOST_DEATHS: u32 = 8;
const MOST_HANGS: u32 = 2;
const SLOW: Duration = Duration::from_secs(10);
const TIME_TO_END: Duration = Duration::from_secs(5);

pub struct Companion {
    program: &'static Program,
    notify: Box<dyn Fn(&str)>,
    runtime: Runtime,
    process: Option<Process>,
    channel: Option<Channel>,
    has_ever_answered: bool,
}

/// Why a request has no reply.
pub enum Trouble {
    /// The companion's code failed on it.
    Failed(String),
    /// The job cannot go on.
    Fatal(Error),
}

enum Setback {
    Fault(Fault),
    Hung,
    Unstartable(std::io::Error),
}

impl Companion {
    pub fn new(program: &'static Program, notify: impl Fn(&str) + 'static) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (notify, process, channel) = (Box::new(notify), None, None);
        Ok(Self { program, notify, runtime, process, channel, has_ever_answered: false })
    }

    /// Calls a method until it is answered. `about` names the request to the user.
    pub fn call<R: prost::Message + Default>(
        &mut self,
        method: &str,
        request: &impl prost::Message,
        about: &dyn Fn() -> String,
    ) -> Result<R, Trouble> {
        let name = &self.program.executable;
        let fatal = |cause: String| {
            Trouble::Fatal(Error::new(format_args!("the companion {name:?} {cause}")))
        };
        let (frame, mut deaths, mut hangs) = (framed(request), 0, 0);
        let Ok(frame) = frame else { return Err(fatal(format!("cannot take {}", about()))) };
        loop {
            let was_connected = self.channel.is_some();
            let what_happened = match self.attempt(method, frame.clone(), about) {
                Ok(reply) => {
                    self.has_ever_answered = true;
                    let garbled = |error| fatal(format!("gave a garbled reply: {error}"));
                    return R::decode(reply).map_err(garbled);
                }
                Err(Setback::Fault(Fault::Failed(cause))) => return Err(Trouble::Failed(cause)),
                Err(Setback::Fault(Fault::Refused(cause))) => {
                    return Err(fatal(format!("refused {}: {cause}", about())));
                }
                Err(Setback::Unstartable(error)) if error.kind() == ErrorKind::Interrupted => {
                    format!("did not start: {error}")
                }
                Err(Setback::Unstartable(error)) => {
                    return Err(fatal(format!("cannot be started: {error}")));
                }
                Err(Setback::Hung) => {
                    hangs += 1;
                    let limit = format_duration(self.program.timeout);
                    format!("is hung: it has not answered {} within {limit}", about())
                }
                Err(Setback::Fault(Fault::Lost(cause))) => {
                    self.channel = None;
                    let patience = Duration::from_millis(200);
                    match self.process.as_mut().and_then(|process| process.ended(patience)) {
                        // A server may close a connection that has long been silent.
                        None if was_connected => continue,
                        None => format!("broke off {}: {cause}", about()),
                        Some(status) if !self.has_ever_answered && status.signal().is_none() => {
                            return Err(fatal(format!("ended before it answered ({status})")));
                        }
                        Some(status) => format!("ended ({status}) before it answered {}", about()),
                    }
                }
            };
            (self.channel, self.process) = (None, None);
            deaths += 1;
            if hangs == MOST_HANGS {
                let way_out = "Mend the handler, or raise --companion-timeout";
                return Err(fatal(format!("{what_happened}, for the second time. {way_out}")));
            } else if deaths == MOST_DEATHS {
                return Err(fatal(format!("{what_happened}, {deaths} times in a row")));
            }
            (self.notify)(&format!("the companion {name:?} {what_happened}. Starting it again"));
            std::thread::sleep(Duration::from_millis(10 << deaths) - Duration::from_millis(20));
        }
    }

    fn attempt(
        &mut self,
        method: &str,
        frame: Bytes,
        about: &dyn Fn() -> String,
    ) -> Result<Bytes, Setback> {
        let Self { program, notify, runtime, process, channel, .. } = self;
        let process = match process {
            Some(process) => process,
            None => process.insert(Process::start(program).map_err(Setback::Unstartable)?),
        };
        let mut call = pin!(async {
            let channel = match channel {
                Some(channel) => channel,
                None => channel.insert(connect(process, notify).await?),
            };
            channel.call(method, frame).await
        });
        runtime.block_on(async {
            let answer = match timeout(SLOW.min(program.timeout), &mut call).await {
                Err(_) if program.timeout > SLOW => {
                    let (name, slow) = (&program.executable, format_duration(SLOW));
                    notify(&format!(
                        "the companion {name:?} has not answered {} for {slow}",
                        about()
                    ));
                    timeout(program.timeout - SLOW, call).await
                }
                answer => answer,
            };
            answer.map_err(|_| Setback::Hung)?.map_err(Setback::Fault)
        })
    }
}

/// Waits until the process listens.
async fn connect(process: &mut Process, notify: &dyn Fn(&str)) -> Result<Channel, Fault> {
    let channel = loop {
        match Channel::open(&process.address).await {
            Ok(channel) => break channel,
            Err(fault) if process.ended(Duration::ZERO).is_some() => return Err(fault),
            Err(_) => sleep(Duration::from_millis(5)).await,
        }
    };
    if let Address::Loopback(port) = process.address
        && let Err(error) = confinement::confine(process.group(), port)
    {
        static SAID: Once = Once::new();
        SAID.call_once(|| {
            notify(&format!(
                "the companion listens on every interface with no authentication, and cannot be \
                 confined to loopback here: {error}. Keep other machines out with a firewall"
            ));
        });
    }
    Ok(channel)
}

impl Drop for Companion {
    fn drop(&mut self) {
        // A server that is ending waits for its connections, which close only as the runtime turns.
        self.channel = None;
        self.runtime.block_on(async { sleep(Duration::from_millis(1)).await });
        if let Some(process) = self.process.take() {
            process.stop(TIME_TO_END);
        }
    }
}
