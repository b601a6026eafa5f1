//! Files and folders in memory, which know what a power cut could take from them.

use super::parent;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(super) struct Content {
    pub bytes: Vec<u8>,
    /// How many leading bytes are durable.
    pub synced: usize,
    /// The operation that last changed it.
    pub modified: u64,
}

pub(super) type File = Arc<Mutex<Content>>;

#[derive(Clone)]
pub(super) enum Node {
    File(File),
    Folder,
}

/// A name set or removed. Both sides of a rename within a folder are one change.
type Change = Vec<(PathBuf, Option<Node>)>;

#[derive(Default)]
pub(super) struct Volume {
    pub names: BTreeMap<PathBuf, Node>,
    durable: BTreeMap<PathBuf, Node>,
    unsynced: BTreeMap<PathBuf, Vec<Change>>,
}

/// The one spelling of a path.
pub(super) fn normal(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

impl Volume {
    pub fn is_folder(&self, path: &Path) -> bool {
        path.parent().is_none() || matches!(self.names.get(path), Some(Node::Folder))
    }

    pub fn file(&self, path: &Path) -> io::Result<File> {
        match self.names.get(path) {
            Some(Node::File(file)) => Ok(file.clone()),
            Some(Node::Folder) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn children<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Node)> {
        let below = self.names.range(dir.to_owned()..);
        below
            .take_while(move |(path, _)| path.starts_with(dir))
            .filter(move |(path, _)| parent(path) == dir)
    }

    /// Applies a change to names that are all in `dir`.
    pub fn change(&mut self, dir: &Path, change: Change) -> io::Result<()> {
        if !self.is_folder(dir) {
            return Err(ErrorKind::NotFound.into());
        }
        apply(&mut self.names, &change);
        self.unsynced.entry(dir.to_owned()).or_default().push(change);
        Ok(())
    }

    pub fn set(&mut self, path: &Path, node: Option<Node>) -> io::Result<()> {
        self.change(parent(path), vec![(path.to_owned(), node)])
    }

    pub fn sync(&mut self, dir: &Path) {
        for change in self.unsynced.remove(dir).unwrap_or_default() {
            apply(&mut self.durable, &change);
        }
    }

    /// A copy that shares nothing. What was not synced is still there, and still not synced.
    pub fn after_kill(&self) -> Self {
        let mut copies = Copies::default();
        let mut copy = |node: &Node| copies.of(node, &mut |_| {});
        let mut volume = Self::default();
        for (path, node) in &self.names {
            volume.names.insert(path.clone(), copy(node));
        }
        for (path, node) in &self.durable {
            volume.durable.insert(path.clone(), copy(node));
        }
        volume.unsynced = self.unsynced.clone();
        for (_, node) in volume.unsynced.values_mut().flatten().flatten() {
            *node = node.as_ref().map(&mut copy);
        }
        volume
    }

    /// A copy in which each unsynced change and each unsynced tail may be lost.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut found = self.durable.clone();
        for change in self.unsynced.values().flatten() {
            if random.bool() {
                apply(&mut found, change);
            }
        }
        let mut tear = |content: &mut Content| {
            let (synced, length) = (content.synced, content.bytes.len());
            let torn = random.u64(synced as u64..=length as u64) as usize;
            match random.u8(..4) {
                0 => content.bytes.truncate(synced),
                1 => content.bytes.truncate(torn),
                2 => content.bytes[torn..].fill(0),
                _ => {}
            }
            content.synced = content.bytes.len();
        };
        let mut copies = Copies::default();
        let mut volume = Self::default();
        for (path, node) in &found {
            if volume.is_folder(parent(path)) {
                volume.names.insert(path.clone(), copies.of(node, &mut tear));
            }
        }
        volume.durable = volume.names.clone();
        volume
    }
}

fn apply(names: &mut BTreeMap<PathBuf, Node>, change: &Change) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), node.clone()),
            None => names.remove(path),
        };
    }
}

/// Copies each file once, so that two names of one file stay so.
#[derive(Default)]
struct Copies(HashMap<*const Mutex<Content>, File>);

impl Copies {
    fn of(&mut self, node: &Node, alter: &mut dyn FnMut(&mut Content)) -> Node {
        let Node::File(file) = node else {
            return Node::Folder;
        };
        let copy = self.0.entry(Arc::as_ptr(file)).or_insert_with(|| {
            let mut content = file.lock().clone();
            alter(&mut content);
            Arc::new(Mutex::new(content))
        });
        Node::File(copy.clone())
    }
}
