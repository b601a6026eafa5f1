//! Publishes committed parts exactly once: each transaction moves the marker with its records.
//!
//! After any failure the session is dropped. The next one fences it, which ends its transaction
//! one way or the other, and then learns which way from the marker.

use std::collections::{BTreeMap, BTreeSet};

use super::admin::{Admin, TopicSettings, output_extents};
use super::batch::{Batch, Record, refuse};
use super::markers;
use super::producer::Refusal;
use super::session::{Sent, Session};
use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::probe::Probe;
use crate::connectors::marker::Marker;
use crate::{Error, ExistingOutput, OnError, PartId, Result, SinkContext};

/// A commit's parts share a transaction up to this size.
const LARGEST_TRANSACTION: usize = 8 << 20;

pub(super) struct Transactions {
    context: SinkContext,
    probe: Probe,
    marker_topic: String,
    transactional_id: String,
    output: TopicSettings,
    is_output_empty: bool,
    has_marker_topic: bool,
    session: Option<Session>,
    /// The marker from before this run's claim.
    inherited: Option<Marker>,
    /// The marker as this run last wrote or read it.
    marker: Option<Marker>,
    held: Vec<(PartId, Batch)>,
}

/// What is known about the held records that the broker will not take, by their number.
#[derive(Default)]
pub(super) struct Sifting {
    pub refused: BTreeMap<usize, Refusal>,
    /// No batch may reach across one of these.
    pub cuts: BTreeSet<usize>,
}

impl Transactions {
    /// Refuses a topic whose output does not fit the state. It writes nothing and fences nobody.
    pub fn check(
        address: Address,
        marker_topic: String,
        transactional_id: String,
        context: &SinkContext,
    ) -> Result<Self> {
        let mut probe = Probe::new(&address, &marker_topic)?;
        let is_output_empty = output_extents(&mut probe)?.iter().all(|extent| extent.end == 0);
        let (admin, seen) = (Admin::new(&address)?, markers::read(&mut probe, &marker_topic)?);
        if seen.is_some() && admin.settings(&marker_topic)?.forgets() {
            return Err(Error::output(format_args!(
                "topic {marker_topic:?} would delete the marker in time. Set its cleanup.policy to compact"
            )));
        }
        let checked = Self {
            context: context.clone(),
            output: admin.settings(&address.topic)?,
            probe,
            marker_topic,
            transactional_id,
            is_output_empty,
            has_marker_topic: seen.is_some(),
            session: None,
            inherited: seen.and_then(|seen| seen.marker),
            marker: None,
            held: Vec::new(),
        };
        checked.admit(checked.inherited)?;
        Ok(checked)
    }

    fn admit(&self, found: Option<Marker>) -> Result<()> {
        let (context, marker_topic) = (&self.context, &self.marker_topic);
        let is_copy = context.branch().is_some_and(|branch| branch.copied);
        let has_pending =
            context.shared.start.manifest.output.iter().any(|part| part.step == context.step);
        let conflict = match found {
            // The original may be about to write, however little it has so far.
            Some(found) if is_copy && found.job == context.job() && !found.is_ours(context) => {
                Some("belongs to another copy of this state")
            }
            _ if self.is_output_empty => None,
            Some(found) => found.conflict(context),
            None => has_pending
                .then_some("has no marker to tell whether the last commit's output is in it"),
        };
        let (Some(conflict), choice) = (conflict, context.existing_output()) else { return Ok(()) };
        let remark = match choice {
            ExistingOutput::Append => return Ok(()),
            ExistingOutput::Replace => ", and Kafka cannot replace what it has published",
            ExistingOutput::Refuse => "",
        };
        Err(Error::output(format_args!(
            "topic {:?} {conflict}{remark}. Write to another topic, or pass --existing-output append \
             to take this one over. A job that is to write beside another needs a marker-topic \
             other than {marker_topic:?}.",
            self.probe.address.topic
        )))
    }

    /// Fences every earlier writer, and gives the marker that they have left.
    fn connect(&mut self) -> Result<(Session, Option<Marker>)> {
        let (address, topic) = (&self.probe.address, &self.marker_topic);
        let clock = self.context.shared.environment.clock.clone();
        let session =
            Session::begin(address, &self.output, (topic, &self.transactional_id), clock)?;
        let written = session.marker_topic_end()?;
        match markers::read(&mut self.probe, topic)? {
            Some(seen) if seen.end >= written => Ok((session, seen.marker)),
            _ => {
                Err(Error::passing(format_args!("a transaction is still open in topic {topic:?}")))
            }
        }
    }

    /// Takes the topic over.
    pub fn claim(&mut self) -> Result<()> {
        if !self.has_marker_topic {
            Admin::new(&self.probe.address)?.create_compacted(&self.marker_topic, &self.probe)?;
            // Brokers hear of a new topic a moment after it is made.
            for _ in 0..100 {
                if self.probe.extents(&self.marker_topic).is_ok_and(|extents| extents.is_some()) {
                    break;
                }
                self.context.shared.environment.clock.sleep(std::time::Duration::from_millis(20));
                self.probe.partitions(&self.marker_topic)?;
            }
            self.has_marker_topic = true;
        }
        let (session, found) = self.connect()?;
        // The check could not yet see a transaction that was just ending.
        self.admit(found)?;
        let claim = Marker::claim(found, &self.context);
        if found != Some(claim) {
            session.send(std::iter::empty(), &mut Sifting::default())?;
            session.commit(claim)?;
        }
        (self.session, self.inherited, self.marker) = (Some(session), found, Some(claim));
        Ok(())
    }

    pub fn hold(&mut self, id: PartId, part: Batch) -> Result<()> {
        // A call that failed is made again with the same part.
        let is_held = self.held.last().is_some_and(|(last, _)| *last == id);
        if !is_held && !self.marker.is_some_and(|marker| marker.covers(id)) {
            self.held.push((id, part));
        }
        let bytes: usize = self.held.iter().map(|(_, part)| part.bytes()).sum();
        if bytes >= LARGEST_TRANSACTION { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let Some(&(last, _)) = self.held.last() else { return Ok(()) };
        let (goal, mut sifting) = (Marker::new(&self.context, last), Sifting::default());
        let diverts = self.context.shared.settings.on_error == OnError::Divert;
        while self.marker != Some(goal) {
            let Some(session) = self.session.take() else {
                self.reconnect(goal)?;
                continue;
            };
            let records = self.held.iter().flat_map(|(_, part)| part.records());
            let sent = session.send(records, &mut sifting)?;
            if sent == Sent::Some || (!diverts && !sifting.refused.is_empty()) {
                session.abort();
                if !diverts {
                    self.report(&sifting)?;
                }
                continue;
            }
            self.report(&sifting)?;
            session.commit(goal)?;
            (self.session, self.marker) = (Some(session), Some(goal));
        }
        self.held.clear();
        Ok(())
    }

    fn reconnect(&mut self, goal: Marker) -> Result<()> {
        let taken_over = |this: &Self| {
            Error::output(format_args!(
                "another job has taken topic {:?} over or removed {:?}, so this one stops",
                this.probe.address.topic, this.marker_topic
            ))
        };
        // A look comes first, since to connect is to fence whoever writes now.
        let seen =
            markers::read(&mut self.probe, &self.marker_topic)?.ok_or_else(|| taken_over(self))?;
        if seen.marker != self.inherited
            && !seen.marker.is_some_and(|seen| seen.is_ours(&self.context))
        {
            return Err(taken_over(self));
        }
        output_extents(&mut self.probe)?;
        let (session, found) = self.connect()?;
        if found != self.marker && found != Some(goal) {
            return Err(taken_over(self));
        }
        (self.session, self.marker) = (Some(session), found);
        Ok(())
    }

    fn report(&self, sifting: &Sifting) -> Result<()> {
        let mut numbers = 0..;
        for (id, part) in self.held.iter().filter(|_| !sifting.refused.is_empty()) {
            let refused = |(record, number): (Result<_>, usize)| -> Option<(Record<'_>, &str)> {
                Some((record.ok()?, sifting.refused.get(&number)?.cause()))
            };
            refuse(&self.context, *id, part.records().zip(&mut numbers).filter_map(refused))?;
        }
        Ok(())
    }
}
