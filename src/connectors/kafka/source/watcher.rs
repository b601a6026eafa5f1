//! A thread for the requests that may block: it surveys the topic, and mirrors committed offsets.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use forebay_value::Time;
use rdkafka::consumer::{CommitMode, Consumer};

use crate::connectors::feed::OnCommit;
use crate::connectors::kafka::client::TIMEOUT;
use crate::connectors::kafka::probe::{Probe, at, list};
use crate::runtime::environment::{Clock, has_elapsed};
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
        let watch = Watch {
            probe,
            link: link.clone(),
            clock: step.shared.environment.clock.clone(),
            control: step.shared.settings.control.clone(),
            place: step.place(),
            mirror_failed: false,
        };
        std::thread::Builder::new().name("forebay-kafka".into()).spawn(|| watch.run())?;
        Ok(Self(link))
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
    mirror_failed: bool,
}

impl Watch {
    fn run(mut self) {
        let (mut surveyed, mut unmirrored) = (self.clock.now(), None);
        loop {
            let rest = SURVEY_EVERY.saturating_sub(self.clock.now().since(surveyed));
            self.link.wait(rest, |desk| desk.hurried || desk.closing || desk.to_mirror.is_some());
            let (offsets, hurried, closing, away) = self.link.change(|desk| {
                (desk.to_mirror.take(), std::mem::take(&mut desk.hurried), desk.closing, desk.away)
            });
            unmirrored = offsets.or(unmirrored).filter(|offsets| away || !self.mirror(offsets));
            if closing {
                break;
            }
            if hurried || has_elapsed(surveyed, SURVEY_EVERY, self.clock.now()) {
                surveyed = self.clock.now();
                self.survey(surveyed, away);
            }
        }
        drop(self.probe);
        self.link.change(|desk| desk.closed = true);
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

    /// The group's offsets are only for others to look at, so a failure gets no more than a notice.
    fn mirror(&mut self, offsets: &[u64]) -> bool {
        let (address, place) = (&self.probe.address, &self.place);
        let offsets = list(&address.topic, offsets.iter().copied().map(at).enumerate());
        let Err(error) = self.probe.consumer.commit(&offsets, CommitMode::Sync) else {
            return true;
        };
        if !std::mem::replace(&mut self.mirror_failed, true) {
            let error = address.failure("mirror the offsets to the consumer group", &error);
            self.control.notify(&format!("{place}: {error}. The job's results do not need that."));
        }
        false
    }
}
