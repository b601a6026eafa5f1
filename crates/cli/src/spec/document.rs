//! A YSON file as settings: each value read by its type, and each mistake given its line and key.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forebay::{Error, Result};

use crate::yson::{Content, Malformed, Node};

/// Keys that list what a timer or a visitor waits for. Left out they mean all inputs, so an empty
/// one is not the default.
const WAITS_FOR_STREAMS: [&str; 3] = ["streams", "streams_with_delays", "upstream_streams"];

pub struct Document {
    pub path: PathBuf,
    root: Node,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::usage(format_args!("{}: {error}", path.display()));
        Self::parse(path, &std::fs::read(path).map_err(unreadable)?)
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let mistake =
            |line, cause: &str| Error::usage(format_args!("{}:{line}: {cause}", path.display()));
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(mistake(1, "it is UTF-16. Save it as UTF-8"));
        }
        let root = Node::parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
            .map_err(|Malformed { line, cause }| mistake(line, &cause))?;
        Ok(Self { path: path.into(), root })
    }

    /// All that it says, but for its layout and where the companion's program is on this machine.
    pub fn essence(&self) -> String {
        fn of(node: &Node) -> String {
            match &node.content {
                Content::List(items) => {
                    format!("[{}]", Vec::from_iter(items.iter().map(of)).join(";"))
                }
                Content::Map(entries) => {
                    let kept = entries.iter().filter(|(key, _)| key != b"executable");
                    let entries =
                        kept.map(|(key, node)| format!("{}={}", key.escape_ascii(), of(node)));
                    format!("{{{}}}", Vec::from_iter(entries).join(";"))
                }
                plain => format!("{plain:?}"),
            }
        }
        of(&self.root)
    }

    pub fn root(&self) -> At<'_> {
        At { file: &self.path, keys: String::new(), node: &self.root }
    }
}

/// A value, and the way to it.
#[derive(Clone)]
pub struct At<'a> {
    file: &'a Path,
    keys: String,
    pub node: &'a Node,
}

/// A map whose keys are all known. One that is absent reads as empty.
pub struct Section<'a> {
    pub at: At<'a>,
    entries: Vec<(&'a str, At<'a>)>,
}

impl<'a> At<'a> {
    pub fn mistake(&self, cause: impl Display) -> Error {
        let (file, line) = (self.file.display(), self.node.line);
        match self.keys.as_str() {
            "" => Error::usage(format_args!("{file}:{line}: {cause}")),
            keys => Error::usage(format_args!("{file}:{line}: {keys}: {cause}")),
        }
    }

    /// For something that Flow has.
    pub fn unsupported(&self, what: impl Display, instead: impl Display) -> Error {
        self.mistake(format_args!("Forebay does not support {what}. {instead}"))
    }

    fn expected(&self, what: &str) -> Error {
        let given = String::from_utf8_lossy(&self.node.to_text()).into_owned();
        let given = match self.node.content {
            Content::Map(_) => "a map",
            Content::List(_) => "a list",
            _ => &given,
        };
        self.mistake(format_args!("it must be {what}, and is {given}"))
    }

    fn child(&self, step: impl Display, node: &'a Node) -> Self {
        Self { file: self.file, keys: format!("{}{step}", self.keys), node }
    }

    /// The entry with this key, or else this value itself, to point at.
    pub fn near(&self, key: &str) -> Self {
        self.node.get(key).map_or(self.clone(), |node| self.child(format_args!(".{key}"), node))
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, At<'a>)>> {
        let Content::Map(entries) = &self.node.content else { return Err(self.expected("a map")) };
        let mut all: Vec<(&str, At<'_>)> = Vec::new();
        for (key, node) in entries {
            let key = str::from_utf8(key).map_err(|_| self.mistake("a key is not UTF-8"))?;
            let dot = if self.keys.is_empty() { "" } else { "." };
            let at = self.child(format_args!("{dot}{key}"), node);
            if let Some((_, first)) = all.iter().find(|(other, _)| *other == key) {
                return Err(at.mistake(format_args!("line {} has it already", first.node.line)));
            }
            all.push((key, at));
        }
        Ok(all)
    }

    /// A map whose keys are ids. These name steps and folders.
    pub fn by_id(&self) -> Result<Vec<(&'a str, At<'a>)>> {
        let is_id = |id: &str| {
            !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let entries = self.entries()?;
        match entries.iter().find(|(id, _)| !is_id(id)) {
            Some((_, at)) => Err(at.mistake("an id has only letters, digits, '-' and '_'")),
            None => Ok(entries),
        }
    }

    /// `tuning` are keys that change no result, and mean nothing without a cluster.
    pub fn section(&self, known: &[&str], tuning: &[&str]) -> Result<Section<'a>> {
        let mut entries = self.entries()?;
        entries.retain(|(key, at)| at.node.content != Content::Entity && !tuning.contains(key));
        let says_something = |key: &str, at: &At<'_>| match &at.node.content {
            _ if WAITS_FOR_STREAMS.contains(&key) => true,
            Content::Map(entries) => !entries.is_empty(),
            Content::List(items) => !items.is_empty(),
            _ => true,
        };
        match entries.iter().find(|(key, at)| !known.contains(key) && says_something(key, at)) {
            Some((key, at)) if known.is_empty() => Err(at.unsupported(key, "Remove it")),
            Some((key, at)) => {
                Err(at.unsupported(key, format_args!("The keys here are {}", known.join(", "))))
            }
            None => Ok(Section { at: self.clone(), entries }),
        }
    }

    pub fn items(&self) -> Result<Vec<At<'a>>> {
        let Content::List(items) = &self.node.content else { return Err(self.expected("a list")) };
        let item = |(index, node)| self.child(format_args!("[{index}]"), node);
        Ok(items.iter().enumerate().map(item).collect())
    }

    pub fn text(&self) -> Result<&'a str> {
        let Content::String(bytes) = &self.node.content else { return Err(self.expected("text")) };
        str::from_utf8(bytes).map_err(|_| self.mistake("it is not UTF-8"))
    }

    pub fn flag(&self) -> Result<bool> {
        match &self.node.content {
            Content::Bool(value) => Ok(*value),
            Content::String(word) if word == b"true" || word == b"false" => Ok(word == b"true"),
            _ => Err(self.expected("%true or %false")),
        }
    }

    pub fn count(&self) -> Result<u64> {
        match self.node.content {
            Content::Int(value @ 0..) => Ok(value as u64),
            Content::Uint(value) => Ok(value),
            _ => Err(self.expected("a whole number, 0 or more")),
        }
    }

    /// As Flow has them: text with a unit, or milliseconds.
    pub fn duration(&self) -> Result<Duration> {
        match self.node.content {
            Content::String(_) => {
                forebay::parse_duration(self.text()?).map_err(|cause| self.mistake(cause))
            }
            _ => (self.count().map(Duration::from_millis))
                .map_err(|_| self.expected("a duration, such as \"10s\" or 500")),
        }
    }

    /// One of a few words.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.text()?;
        let chosen = choices.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
        chosen.ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
            self.unsupported(format_args!("{word:?}"), format_args!("It has {names}"))
        })
    }
}

impl<'a> Section<'a> {
    pub fn get(&self, key: &str) -> Option<&At<'a>> {
        self.entries.iter().find(|(name, _)| *name == key).map(|(_, at)| at)
    }

    pub fn need(&self, key: &str) -> Result<&At<'a>> {
        self.get(key).ok_or_else(|| self.at.mistake(format_args!("{key} is missing")))
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&At<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn section(&self, key: &str, known: &[&str], tuning: &[&str]) -> Result<Section<'a>> {
        let absent = || Section::empty(&self.at);
        Ok(self.read(key, |at| at.section(known, tuning))?.unwrap_or_else(absent))
    }

    pub fn empty(near: &At<'a>) -> Self {
        Self { at: near.clone(), entries: Vec::new() }
    }

    pub fn entries(&self, key: &str) -> Result<Vec<(&'a str, At<'a>)>> {
        self.read(key, At::entries).map(Option::unwrap_or_default)
    }

    pub fn by_id(&self, key: &str) -> Result<Vec<(&'a str, At<'a>)>> {
        self.read(key, At::by_id).map(Option::unwrap_or_default)
    }

    pub fn items(&self, key: &str) -> Result<Vec<At<'a>>> {
        self.read(key, At::items).map(Option::unwrap_or_default)
    }

    /// A list of names, none of them twice.
    pub fn names(&self, key: &str) -> Result<Vec<(&'a str, At<'a>)>> {
        let mut names: Vec<(&str, At<'_>)> = Vec::new();
        for at in self.items(key)? {
            let name = at.text()?;
            if names.iter().any(|(other, _)| *other == name) {
                return Err(at.mistake(format_args!("{name:?} is listed twice")));
            }
            names.push((name, at));
        }
        Ok(names)
    }

    /// Refuses a switch that is not at the one setting that Forebay has.
    pub fn only(&self, key: &str, setting: bool) -> Result<()> {
        match self.get(key) {
            Some(at) if at.flag()? != setting => {
                Err(at.unsupported(format_args!("{key} = %{}", !setting), "Remove it"))
            }
            _ => Ok(()),
        }
    }
}
