//! Makes each request on the connection's own threads, and again while its failure may pass.
//!
//! The caller only waits on a channel, so it may itself be a task of any runtime.

use super::connection::Connection;
use super::failure::Failure;
use super::server::{Condition, Fetched, Listed, Server, Session};
use bytes::Bytes;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutPayload, UpdateVersion};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, mem, ops::Range, thread};
use tokio::time::Instant;

/// How long a request is tried again, from its first failure.
const PATIENCE: Duration = Duration::from_secs(120);
const PATIENCE_BEFORE_ANY_ANSWER: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// One try may take this long, and a second more for so many bytes.
const TRY_SECONDS: u64 = 30;
const SLOWEST_BYTES_A_SECOND: u64 = 256 << 10;
/// How often a write may meet another that then comes to nothing.
const MOST_CLASHES: u32 = 8;

pub(super) struct Client {
    bucket: String,
    session: Arc<Session>,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Client {
    pub fn new(bucket: &str, session: &Arc<Session>) -> Self {
        Self { bucket: bucket.into(), session: session.clone(), connection: Mutex::default() }
    }

    fn connection(&self) -> io::Result<Arc<Connection>> {
        let mut connection = self.connection.lock();
        leave_if_inherited(&mut connection);
        match &*connection {
            Some(open) => Ok(open.clone()),
            None => {
                let open = Connection::open(&self.bucket, &self.session)?;
                Ok(connection.insert(Arc::new(open)).clone())
            }
        }
    }

    /// Never gives a passing failure. `bytes` is about how much the request moves.
    fn ask<T: Send + 'static, F>(
        &self,
        bytes: u64,
        mut request: impl FnMut(AmazonS3) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let connection = self.connection().map_err(|cause| Failure::Lasting(cause.to_string()))?;
        let limit = Duration::from_secs(TRY_SECONDS + bytes / SLOWEST_BYTES_A_SECOND);
        let (mut failing_since, mut pause) = (None, Duration::from_millis(50));
        loop {
            let cause = match self.try_once(&connection, limit, request(connection.store.clone())) {
                Err(Failure::Passing(cause)) => cause,
                outcome => return outcome,
            };
            let waited = failing_since.get_or_insert_with(Instant::now).elapsed();
            let has_had_answer = self.session.has_had_answer.load(Relaxed);
            let patience = if has_had_answer { PATIENCE } else { PATIENCE_BEFORE_ANY_ANSWER };
            let is_impatient = self.session.is_impatient.load(Relaxed);
            if waited >= patience || is_impatient {
                self.session.has_given_up.fetch_or(is_impatient, Relaxed);
                let keys = if connection.has_keys { "" } else { " AWS_ACCESS_KEY_ID is not set." };
                return Err(Failure::Lasting(format!(
                    "{} has been out of reach for {} s: {cause}.{keys} Check the server and \
                     AWS_ENDPOINT_URL",
                    connection.server,
                    waited.as_secs()
                )));
            }
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.session.requests.lock().retries += 1;
        }
    }

    fn try_once<T: Send + 'static>(
        &self,
        connection: &Connection,
        limit: Duration,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, receiver) = mpsc::channel();
        let task = connection.spawn(async move { drop(sender.send(request.await)) });
        // Counted in waits, so that a process which was frozen does not blame the server.
        for _ in 0..limit.as_secs() {
            match receiver.recv_timeout(Duration::from_secs(1)) {
                Ok(outcome) => return outcome.map_err(|error| Failure::of(&error, connection)),
                Err(RecvTimeoutError::Disconnected) => {
                    let cause =
                        "the S3 client could not make the request. Check the AWS_* variables";
                    return Err(Failure::Lasting(cause.into()));
                }
                Err(RecvTimeoutError::Timeout) if self.session.is_impatient.load(Relaxed) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        task.iter().for_each(|task| task.abort());
        Err(Failure::Passing("it does not answer".into()))
    }
}

/// A fork must neither use nor close its parent's threads and sockets.
fn leave_if_inherited(connection: &mut Option<Arc<Connection>>) {
    mem::forget(connection.take_if(|open| open.process != std::process::id()));
}

impl Drop for Client {
    fn drop(&mut self) {
        leave_if_inherited(self.connection.get_mut());
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        io::Error::other(match failure {
            Failure::Passing(cause) | Failure::Lasting(cause) => cause,
            Failure::Missing => "the server has no such bucket or object. Check the URL".into(),
            Failure::Conflict | Failure::PastTheEnd => "the object has changed meanwhile".into(),
        })
    }
}

fn path(key: &str) -> io::Result<Path> {
    Path::parse(key).map_err(|_| io::Error::other(format!("{key:?} cannot be an object's name")))
}

/// A server may refuse a write without reading it, and then reset the connection. That looks like
/// a passing failure however often it is tried.
async fn check_condition(
    store: &AmazonS3,
    path: &Path,
    mode: &PutMode,
) -> object_store::Result<()> {
    let expected = match mode {
        PutMode::Overwrite => return Ok(()),
        PutMode::Create => None,
        PutMode::Update(version) => Some(&version.e_tag),
    };
    let found = match store.head(path).await {
        Err(object_store::Error::NotFound { .. }) => None,
        found => Some(found?.e_tag),
    };
    if found.as_ref() == expected {
        return Ok(());
    }
    Err(object_store::Error::Precondition { path: path.to_string(), source: "it changed".into() })
}

impl Server for Client {
    fn get(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        tag: Option<&str>,
    ) -> io::Result<Option<Fetched>> {
        let (path, bytes) = (path(key)?, range.as_ref().map_or(0, |range| range.end - range.start));
        let (range, if_match) = (range.map(Into::into), tag.map(Into::into));
        let options = GetOptions { range, if_match, ..GetOptions::default() };
        let fetched = self.ask(bytes, |store| {
            let (path, options) = (path.clone(), options.clone());
            async move {
                let found = store.get_opts(&path, options).await?;
                let (size, tag) = (found.meta.size, found.meta.e_tag.clone().unwrap_or_default());
                Ok(Fetched { bytes: found.bytes().await?, size, tag })
            }
        });
        match fetched {
            Err(Failure::Missing | Failure::Conflict) => Ok(None),
            Err(Failure::PastTheEnd) => Ok(Some(Fetched::default())),
            fetched => Ok(Some(fetched?)),
        }
    }

    fn exists(&self, key: &str) -> io::Result<bool> {
        let path = path(key)?;
        let found = self.ask(0, |store| {
            let path = path.clone();
            async move { store.head(&path).await }
        });
        match found {
            Err(Failure::Missing) => Ok(false),
            found => Ok(found.map(|_| true)?),
        }
    }

    fn put(&self, key: &str, parts: &[Bytes], condition: Condition<'_>) -> io::Result<bool> {
        let (path, payload) = (path(key)?, PutPayload::from_iter(parts.iter().cloned()));
        let mode = match condition {
            Condition::None => PutMode::Overwrite,
            Condition::Absent => PutMode::Create,
            Condition::HasTag(tag) => {
                PutMode::Update(UpdateVersion { e_tag: Some(tag.into()), version: None })
            }
        };
        let mut tries = 0;
        for clashes in 0..MOST_CLASHES {
            let written = self.ask(payload.content_length() as u64, |store| {
                tries += 1;
                let (path, payload, mode) = (path.clone(), payload.clone(), mode.clone());
                let is_repeat = tries > 1;
                async move {
                    if is_repeat {
                        check_condition(&store, &path, &mode).await?;
                    }
                    store.put_opts(&path, payload, mode.into()).await
                }
            });
            if !matches!(written, Err(Failure::Conflict)) {
                return Ok(written.map(|_| true)?);
            }
            // A try whose answer was lost may have written the very object that is in the way.
            let may_be_own = tries > clashes + 1;
            match (condition, self.get(key, None, None)?) {
                (Condition::None, _) | (Condition::Absent, None) => {}
                (Condition::HasTag(tag), Some(found)) if found.tag == tag => {}
                (_, found) => {
                    return Ok(may_be_own && found.is_some_and(|it| it.bytes == parts.concat()));
                }
            }
            thread::sleep(Duration::from_millis(20 << clashes));
        }
        Err(io::Error::other("the server keeps refusing a write whose condition holds. Check it"))
    }

    fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        let paths = (path(from)?, path(to)?);
        Ok(self.ask(0, |store| {
            let (from, to) = paths.clone();
            async move { store.copy(&from, &to).await }
        })?)
    }

    fn delete(&self, key: &str) -> io::Result<()> {
        let path = path(key)?;
        let deleted = self.ask(0, |store| {
            let path = path.clone();
            async move { store.delete(&path).await }
        });
        match deleted {
            Err(Failure::Missing) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    fn list(&self, start: &str, most: Option<usize>) -> io::Result<Vec<Listed>> {
        let mut options = PaginatedListOptions { max_keys: most, ..Default::default() };
        let mut objects = Vec::new();
        loop {
            let page = self.ask(0, |store| {
                let (start, options) = (start.to_owned(), options.clone());
                async move { store.list_paginated(Some(&start), options).await }
            })?;
            objects.extend(page.result.objects.into_iter().map(|object| Listed {
                name: object.location.into(),
                size: object.size,
                modified: object.last_modified.into(),
                tag: object.e_tag.unwrap_or_default(),
            }));
            options.page_token = page.page_token;
            if options.page_token.is_none() || most.is_some_and(|most| objects.len() >= most) {
                return Ok(objects);
            }
        }
    }
}
