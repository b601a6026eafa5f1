//! The object store that SlateDB sees. Tables go to the state location, all in one folder whichever
//! database made them, and everything else stays in memory. Any failure here stops the store,
//! because SlateDB would try a failed compaction again for ever.

use super::{Health, versions::Versions};
use crate::ledger::{Ledger, table_object};
use crate::{Error, Objects};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{FutureExt, StreamExt, future, stream, stream::BoxStream};
use parking_lot::Mutex;
use slatedb::object_store::{
    self, CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result, UploadPart, path::Path,
};
use slatedb::object_store_tag::ObjectStoreCallTag;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fmt, ops::Range, sync::Arc};

/// A merge that succeeds changes its record a handful of times for each table or manifest.
const MOST_IDLE_RECORDS: u32 = 200;

#[derive(Clone)]
pub(super) struct Bridge {
    pub objects: Objects,
    pub health: Health,
    pub ledger: Arc<Ledger>,
    pub versions: Arc<Mutex<Versions>>,
    idle_records: Arc<AtomicU32>,
}

fn table_at(path: &Path) -> Option<&str> {
    path.as_ref().split_once("/compacted/")?.1.strip_suffix(".sst")
}

fn meta(path: &Path, size: u64) -> ObjectMeta {
    let last_modified = Default::default();
    ObjectMeta { location: path.clone(), last_modified, size, e_tag: None, version: None }
}

fn stored() -> PutResult {
    PutResult { e_tag: None, version: None, extensions: Default::default() }
}

fn unsupported() -> object_store::Error {
    object_store::Error::NotSupported { source: "not needed by an open database".into() }
}

impl Bridge {
    pub fn new(objects: &Objects, health: &Health, ledger: &Arc<Ledger>) -> Self {
        let (objects, health, ledger) = (objects.clone(), health.clone(), ledger.clone());
        Self { objects, health, ledger, versions: Arc::default(), idle_records: Arc::default() }
    }

    fn guarded<T>(&self, call: impl FnOnce() -> Result<T, Error>) -> Result<T> {
        self.health.check().and_then(|()| call()).map_err(|error| object_store::Error::Generic {
            store: "forebay",
            source: Box::new(self.health.fail(error)),
        })
    }

    fn put_table(&self, table: &str, parts: &[PutPayload]) -> Result<PutResult> {
        self.idle_records.store(0, Ordering::Relaxed);
        self.guarded(|| {
            self.ledger.born(table);
            let parts = Vec::from_iter(parts.iter().flatten().cloned());
            self.objects.put_shared(&table_object(table), &parts)?;
            Ok(stored())
        })
    }

    fn get_table(
        &self,
        table: &str,
        options: &GetOptions,
    ) -> Result<(u64, Range<u64>, Bytes), Error> {
        let reader = self.objects.reader(&table_object(table))?;
        // SlateDB reads a second time only what it found corrupt.
        let tag = options.extensions.get::<ObjectStoreCallTag>();
        if tag.is_some_and(|tag| tag.retry.is_some()) {
            return Err(reader.damaged("a checksum does not match"));
        }
        let range = match &options.range {
            _ if options.head => 0..0,
            Some(GetRange::Bounded(range)) => range.clone(),
            Some(GetRange::Offset(start)) => *start..reader.size,
            Some(GetRange::Suffix(length)) => reader.size.saturating_sub(*length)..reader.size,
            None => 0..reader.size,
        };
        let mut bytes = Vec::new();
        reader.read(range.clone(), &mut bytes)?;
        Ok((reader.size, range, bytes.into()))
    }

    fn put_record(&self, path: &Path, bytes: Bytes) -> Result<PutResult> {
        let mut versions = self.versions.lock();
        if !versions.create(path, bytes) {
            let source = "a newer version exists".into();
            return Err(object_store::Error::AlreadyExists { path: path.to_string(), source });
        }
        match path.as_ref().rsplit_once('/') {
            Some((folder, file)) if file.ends_with(".compactions") => {
                let newest = versions.newest(folder);
                versions.forget_before(folder, newest);
                if self.idle_records.fetch_add(1, Ordering::Relaxed) > MOST_IDLE_RECORDS {
                    self.health.fail(Error::new(format!(
                        "a merge of the tables in {} keeps failing. Run the job again to resume \
                         from its last commit",
                        self.objects.describe("store")
                    )));
                }
            }
            _ => self.idle_records.store(0, Ordering::Relaxed),
        }
        Ok(stored())
    }
}

#[async_trait]
impl ObjectStore for Bridge {
    async fn put_opts(&self, path: &Path, payload: PutPayload, _: PutOptions) -> Result<PutResult> {
        match table_at(path) {
            Some(table) => self.put_table(table, &[payload]),
            None => self.put_record(path, payload.into()),
        }
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let table = table_at(path).ok_or_else(unsupported)?.to_owned();
        Ok(Box::new(Upload { bridge: self.clone(), table, parts: Vec::new() }))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let (size, range, bytes) = match table_at(path) {
            Some(table) => self.guarded(|| self.get_table(table, &options))?,
            None => {
                let bytes = self.versions.lock().get(path).ok_or_else(|| {
                    object_store::Error::NotFound { path: path.to_string(), source: "".into() }
                })?;
                let size = bytes.len() as u64;
                let range = options.range.map_or(Ok(0..size), |range| range.as_range(size));
                let range = range.map_err(|_| unsupported())?;
                (size, range.clone(), bytes.slice(range.start as usize..range.end as usize))
            }
        };
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed()),
            meta: meta(path, size),
            range,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let versions = self.versions.lock();
        let files = versions.list(folder.map_or("", Path::as_ref));
        let files: Vec<_> = files.map(|(path, bytes)| Ok(meta(path, bytes.len() as u64))).collect();
        stream::iter(files).boxed()
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        paths.map(|_| Err(unsupported())).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        Err(unsupported())
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(unsupported())
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.objects.fmt(f)
    }
}

impl fmt::Display for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.objects.describe("store"))
    }
}

/// The budget allows for a whole table in memory.
#[derive(Debug)]
struct Upload {
    bridge: Bridge,
    table: String,
    parts: Vec<PutPayload>,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        self.parts.push(part);
        future::ok(()).boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.bridge.put_table(&self.table, &std::mem::take(&mut self.parts))
    }

    async fn abort(&mut self) -> Result<()> {
        self.parts.clear();
        Ok(())
    }
}
