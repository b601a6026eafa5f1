//! A temporary folder with a job's `in`, `out` and `state`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use forebay::{AtEnd, Settings};
use serde::de::DeserializeOwned;

use super::{Event, sorted};

pub struct Site(tempfile::TempDir);

impl Site {
    pub fn new() -> Self {
        Self::within(tempfile::tempdir().unwrap())
    }

    pub fn within(folder: tempfile::TempDir) -> Self {
        let site = Self(folder);
        fs::create_dir(site.path("in")).unwrap();
        site
    }

    /// A site whose input is the file `a.jsonl`.
    pub fn with(events: &[Event]) -> Self {
        let site = Self::new();
        site.add("a.jsonl", events);
        site
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn settings(&self) -> Settings {
        let folders = Settings::new().input(self.path("in")).output(self.path("out"));
        folders.state(self.path("state")).workers(2)
    }

    pub fn pausing(&self) -> Settings {
        self.settings().at_end(AtEnd::Pause)
    }

    /// Appends events to an input file.
    pub fn add(&self, file: &str, events: &[Event]) {
        let lines = events.iter().map(|event| serde_json::to_string(event).unwrap() + "\n");
        self.append(file, String::from_iter(lines));
    }

    pub fn append(&self, file: &str, bytes: impl AsRef<[u8]>) {
        let file = fs::File::options().create(true).append(true).open(self.path("in").join(file));
        file.unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// The text of each file that `folder/*.extension` matches, in order of their names.
    pub fn published(&self, folder: &str, extension: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let paths = sorted(entries.map(|entry| entry.unwrap().path()));
        let paths = paths.iter().filter(|path| path.extension().is_some_and(|e| e == extension));
        paths.map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    pub fn rows<T: DeserializeOwned>(&self, folder: &str) -> Vec<T> {
        let text = self.published(folder, "jsonl").concat();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The sorted lines that a [`Script`](super::Script) has published.
    pub fn results(&self) -> Vec<String> {
        sorted(self.rows("out/results"))
    }

    /// Every file under a folder, by its path within it.
    pub fn files(&self, folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path(folder);
        let (mut files, mut folders) = (BTreeMap::new(), vec![root.clone()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().map(|e| e.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    files.insert(path.strip_prefix(&root).unwrap().into(), fs::read(path).unwrap());
                }
            }
        }
        files
    }

    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        for (name, bytes) in self.files(from) {
            let path = self.path(&to).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }

    /// The numbers of the kept commits, in order.
    pub fn commits(&self) -> Vec<u64> {
        let entries = fs::read_dir(self.path("state/commits")).into_iter().flatten();
        sorted(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
    }

    pub fn last_commit(&self) -> serde_json::Value {
        let name = format!("state/commits/{:012}", self.commits().last().unwrap());
        let text = fs::read_to_string(self.path(name)).unwrap();
        serde_json::from_str(text.split_once('\n').unwrap().1).unwrap()
    }

    /// Whether the last commit has rows in the sorted store.
    pub fn has_spilled(&self) -> bool {
        let commit = self.last_commit();
        commit["tables"].as_object().unwrap().values().any(|table| table["spilled"] == true)
    }

    /// Removes the state and output, and keeps the input.
    pub fn reset(&self) {
        for folder in ["state", "out"].map(|name| self.path(name)).iter().filter(|p| p.exists()) {
            fs::remove_dir_all(folder).unwrap();
        }
    }
}
