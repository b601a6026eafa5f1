//! Threads for the requests that may block: one surveys the topic, and one mirrors committed offsets.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use forebay_value::Time;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use crate::connectors::feed::OnCommit;
use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::client::{Complaints, TIMEOUT};
use crate::connectors::kafka::probe::{Probe, at, list};
use crate::runtime::environment::Clock;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{Control, ErrorKind, Result};

const SURVEY_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Survey {
    /// Counts up as surveys begin.
    pub number: u64,
    pub began: Time,
    /// `None` if the topic is gone.
    pub extents: Result<Option<Vec<Range<u64>>>>,
}

#[derive(Default)]
struct Desk {
    begun: u64,
    hurried: bool,
    survey: Option<Survey>,
    away: bool,
    to_mirror: Option<Vec<u64>>,
    closing: bool,
    closed: bool,
}

#[derive(Clone, Default)]
struct Link(Arc<(Mutex<Desk>, Condvar)>);

impl Link {
    fn change<R>(&self, change: impl FnOnce(&mut Desk) -> R) -> R {
        let result = change(&mut lock(&self.0.0));
        self.0.1.notify_all();
        result
    }

    fn wait(&self, longest: Duration, until: impl Fn(&Desk) -> bool) {
        let waited = self.0.1.wait_timeout_while(lock(&self.0.0), longest, |desk| !until(desk));
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
}

pub(super) struct Watcher(Link);

impl Watcher {
    pub fn start(probe: Probe, step: &Step) -> Result<Self> {
        let link = Link::default();
        let mirror = Mirror {
            consumer: probe.consumer.clone(),
            address: probe.address.clone(),
            link: link.clone(),
            control: step.shared.settings.control.clone(),
            place: step.place(),
        };
        let watch = Watch {
            probe,
            link: link.clone(),
            clock: step.shared.environment.clock.clone(),
            control: step.shared.settings.control.clone(),
            place: step.place(),
        };
        let (watcher, thread) =
            (Self(link), || std::thread::Builder::new().name("forebay-kafka".into()));
        thread().spawn(|| watch.run())?;
        thread().spawn(|| mirror.run())?;
        Ok(watcher)
    }

    pub fn latest(&self) -> Option<Survey> {
        lock(&self.0.0.0).survey.take()
    }

    /// Asks for a survey that begins from now on, and gives the number that it will have.
    pub fn hurry(&self) -> u64 {
        self.0.change(|desk| {
            desk.hurried = true;
            desk.begun + 1
        })
    }

    pub fn mirror(&self, offsets: Vec<u64>) -> OnCommit {
        let link = self.0.clone();
        Box::new(move || link.change(|desk| desk.to_mirror = Some(offsets)))
    }
}

impl Drop for Watcher {
    /// The last offsets are worth a short wait, but a broker that is away must not hold up a pause.
    fn drop(&mut self) {
        self.0.change(|desk| desk.closing = true);
        self.0.wait(TIMEOUT, |desk| desk.closed || desk.away);
    }
}

struct Watch {
    probe: Probe,
    link: Link,
    clock: Clock,
    control: Control,
    place: String,
}

impl Watch {
    fn run(mut self) {
        let mut surveyed = self.clock.now();
        loop {
            let rest = SURVEY_EVERY.saturating_sub(self.clock.now().since(surveyed));
            self.link.wait(rest, |desk| desk.hurried || desk.closing);
            let (closing, away) = self.link.change(|desk| {
                desk.hurried = false;
                (desk.closing, desk.away)
            });
            if closing {
                return;
            }
            surveyed = self.clock.now();
            self.survey(surveyed, away);
        }
    }

    fn survey(&mut self, began: Time, was_away: bool) {
        let number = self.link.change(|desk| {
            desk.begun += 1;
            desk.begun
        });
        let (place, topic) = (&self.place, self.probe.address.topic.clone());
        let extents = self.probe.extents(&topic);
        let trouble = match &extents {
            Ok(None) => Some(self.probe.missing(&topic)),
            Err(error) if error.kind() == ErrorKind::Passing => Some(error.to_string()),
            _ => None,
        };
        match (&trouble, was_away) {
            (Some(why), false) => {
                self.control.notify(&format!("{place}: {why}. Waiting for it to pass."))
            }
            (None, true) if extents.is_ok() => {
                self.control.notify(&format!("{place}: working again."))
            }
            _ => {}
        }
        self.link.change(|desk| {
            (desk.survey, desk.away) = (Some(Survey { number, began, extents }), trouble.is_some());
        });
    }
}

/// With no coordinator, a commit blocks for seconds, in which surveys must go on.
struct Mirror {
    consumer: Arc<BaseConsumer<Complaints>>,
    address: Address,
    link: Link,
    control: Control,
    place: String,
}

impl Mirror {
    /// The group's offsets are only for others to look at, so a failure gets no more than a notice.
    fn run(self) {
        let (mut unmirrored, mut has_failed) = (None, false);
        loop {
            self.link.wait(SURVEY_EVERY, |desk| desk.closing || desk.to_mirror.is_some());
            let (offsets, closing, away) =
                self.link.change(|desk| (desk.to_mirror.take(), desk.closing, desk.away));
            unmirrored = offsets.or(unmirrored);
            if let Some(offsets) = unmirrored.as_ref().filter(|_| !away) {
                let offsets = offsets.iter().copied().map(at).enumerate();
                match self.consumer.commit(&list(&self.address.topic, offsets), CommitMode::Sync) {
                    Ok(()) => unmirrored = None,
                    Err(_) if has_failed => {}
                    Err(error) => {
                        let act = "mirror the offsets to the consumer group";
                        let (place, error) = (&self.place, self.address.failure(act, &error));
                        let notice =
                            format!("{place}: {error}. The job's results do not need that.");
                        self.control.notify(&notice);
                        has_failed = true;
                    }
                }
            }
            if closing {
                break;
            }
        }
        drop(self.consumer);
        self.link.change(|desk| desk.closed = true);
    }
}
