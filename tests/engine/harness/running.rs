//! A job that runs beside its test, and a live source for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use forebay::{AtEnd, Control, Job, Read, Records, Result, Settings, Source, Summary, millis};

use super::Event;

/// Waits for a condition. The limit is only there to turn a hang into a failure.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    for _ in 0..20_000 {
        if condition() {
            return;
        }
        thread::sleep(millis(1));
    }
    panic!("the condition never came true");
}

pub struct Running {
    pub control: Control,
    thread: Option<JoinHandle<Result<Summary>>>,
}

impl Running {
    pub fn follow(
        settings: Settings,
        describe: impl Fn(&Job) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let control = Control::new();
        let settings =
            settings.at_end(AtEnd::Follow).commit_every(millis(5)).control(control.clone());
        Self { control, thread: Some(thread::spawn(|| forebay::run(settings, describe))) }
    }

    #[track_caller]
    pub fn wait_for_records(&self, records: u64) {
        wait_until(|| self.control.records_read() >= records || self.has_stopped());
    }

    pub fn has_stopped(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn pause(mut self) -> Result<Summary> {
        self.control.pause();
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.control.pause();
    }
}

/// Live partitions that the test adds to. A read gives one record, however much is asked for.
#[derive(Clone, Default)]
pub struct Topic(Arc<Mutex<BTreeMap<String, Vec<Event>>>>);

impl Topic {
    pub fn add(&self, partition: &str, events: impl IntoIterator<Item = Event>) {
        self.0.lock().unwrap().entry(partition.into()).or_default().extend(events);
    }
}

impl Source for Topic {
    type Event = Event;
    type Position = usize;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(self.0.lock().unwrap().keys().cloned().collect())
    }

    fn read(
        &mut self,
        name: &str,
        next: &mut Option<usize>,
        out: &mut Records<Event>,
    ) -> Result<Read> {
        let next = next.get_or_insert(0);
        if let Some(event) = self.0.lock().unwrap()[name].get(*next) {
            out.push(event.clone());
            *next += 1;
        }
        Ok(Read::More)
    }

    fn is_live(&self) -> bool {
        true
    }
}
