//! A place in a bucket, used as a folder.

use super::address::Address;
use super::server::{Condition, Fetched, Listed, Server, Session};
use bytes::Bytes;
use std::{fmt, io, sync::Arc};

/// The objects under `s3://bucket/prefix`, by relative names. Every call goes to the server.
#[derive(Clone)]
pub struct Prefix {
    pub(super) server: Arc<dyn Server>,
    pub(super) session: Arc<Session>,
    pub(super) address: Address,
}

impl Prefix {
    /// Reads a whole object, if it exists.
    pub fn get(&self, name: &str) -> io::Result<Option<Fetched>> {
        self.server.get(&self.address.key(name), None, None)
    }

    /// Whether there is such an object.
    pub fn exists(&self, name: &str) -> io::Result<bool> {
        self.server.exists(&self.address.key(name))
    }

    /// Writes `parts` as one object, replacing any other.
    pub fn put(&self, name: &str, parts: &[Bytes]) -> io::Result<()> {
        self.server.put(&self.address.key(name), parts, Condition::None).map(drop)
    }

    /// Writes an object only in place of the one with `tag`, or of none, and says whether it did.
    pub fn swap(&self, name: &str, tag: Option<&str>, bytes: Bytes) -> io::Result<bool> {
        let condition = tag.map_or(Condition::Absent, Condition::HasTag);
        self.server.put(&self.address.key(name), &[bytes], condition)
    }

    /// Copies an object within the server, replacing `to`.
    pub fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        self.server.copy(&self.address.key(from), &self.address.key(to))
    }

    /// Removes an object. A missing one is fine.
    pub fn delete(&self, name: &str) -> io::Result<()> {
        self.server.delete(&self.address.key(name))
    }

    /// The objects whose names begin with `start`, at any depth, in order of name.
    pub fn list(&self, start: &str) -> io::Result<Vec<Listed>> {
        self.listed(start, None)
    }

    /// Whether there is no object here.
    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(self.server.list(&self.address.key(""), Some(1))?.is_empty())
    }

    /// One object as a listing has it. A listing's times are finer than those of a `HEAD`.
    pub fn find(&self, name: &str) -> io::Result<Option<Listed>> {
        Ok(self.listed(name, Some(1))?.into_iter().find(|object| object.name == name))
    }

    /// The prefix above, and this one's name in it. A whole bucket has none.
    pub fn parent(&self) -> Option<(Self, String)> {
        let Address { bucket, path } = &self.address;
        let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
        let address = Address { bucket: bucket.clone(), path: above.into() };
        (!name.is_empty()).then(|| (Self { address, ..self.clone() }, name.into()))
    }

    /// An object's URL, for a message.
    pub fn describe(&self, name: &str) -> String {
        format!("s3://{}/{}", self.address.bucket, self.address.key(name))
    }

    fn listed(&self, start: &str, most: Option<usize>) -> io::Result<Vec<Listed>> {
        let root = self.address.key("");
        let objects = self.server.list(&self.address.key(start), most)?.into_iter();
        let relative = |object: Listed| {
            Some(Listed { name: object.name.strip_prefix(&root)?.to_owned(), ..object })
        };
        let mut objects = Vec::from_iter(objects.filter_map(relative));
        objects.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(objects)
    }
}

/// One spelling for each place.
impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
