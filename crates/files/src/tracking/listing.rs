//! Which files the input holds at this moment.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::names;
use crate::content::Content;
use crate::rules::Rules;
use crate::{Error, Input};

/// What the file system says of a file. It only tells when the content needs another look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub size: u64,
    /// Seconds and nanoseconds.
    pub modified: (u64, u32),
    /// A mix of the device and inode numbers, or 0 where there are none.
    pub inode: u64,
    /// The nanoseconds of the last status change, which a program cannot set back.
    pub touched: u32,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = modified.unwrap_or_default();
        let (inode, touched) = inode_of(metadata);
        Self {
            size: metadata.len(),
            modified: (modified.as_secs(), modified.subsec_nanos()),
            inode,
            touched,
        }
    }

    pub fn is_unwritten_since(&self, before: &Self) -> bool {
        (self.size, self.modified) == (before.size, before.modified)
    }
}

#[cfg(unix)]
fn inode_of(metadata: &Metadata) -> (u64, u32) {
    use std::os::unix::fs::MetadataExt;
    let both = (u128::from(metadata.dev()) << 64) | u128::from(metadata.ino());
    // 53 bits stay exact in any JSON reader.
    (xxhash_rust::xxh3::xxh3_64(&both.to_le_bytes()) >> 11, metadata.ctime_nsec() as u32)
}

#[cfg(not(unix))]
fn inode_of(_: &Metadata) -> (u64, u32) {
    (0, 0)
}

#[derive(Clone)]
enum Origin {
    Path(PathBuf),
    Bytes(&'static [u8]),
}

#[derive(Clone)]
pub(super) struct Listed {
    /// Relative to the input's folder.
    pub name: String,
    pub stamp: Stamp,
    /// False for a file beside the input, which matters only if rotation moves content there.
    pub is_wanted: bool,
    origin: Origin,
}

impl Listed {
    /// As `open`, for reading at any offset.
    #[cfg(feature = "parquet")]
    pub fn open_stored(&self) -> Result<Option<crate::parquet::Stored>, Error> {
        use crate::parquet::Stored;
        let stored = match &self.origin {
            Origin::Bytes(bytes) => Ok(Some(Stored::of_bytes(bytes))),
            Origin::Path(path) => {
                self.open_file(path).and_then(|file| file.map(Stored::of_file).transpose())
            }
        };
        stored.map_err(|error| Error::unreadable(&self.name, &error))
    }

    fn open_file(&self, path: &Path) -> io::Result<Option<File>> {
        match File::open(path) {
            Ok(file) => {
                Ok((Stamp::of(&file.metadata()?).inode == self.stamp.inode).then_some(file))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns nothing if the name no longer leads to the file that was listed.
    pub fn open(&self, rules: &Rules) -> Result<Option<Content>, Error> {
        let content = match &self.origin {
            Origin::Bytes(bytes) => Content::of_stream(Box::new(*bytes), rules.encoding).map(Some),
            Origin::Path(path) => self.open_file(path).and_then(|file| {
                file.map(|file| Content::of_file(file, rules.encoding)).transpose()
            }),
        };
        content.map_err(|error| Error::unreadable(&self.name, &error))
    }
}

pub(super) struct Lister {
    input: Input,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    pub is_folder: bool,
}

impl Lister {
    pub fn new(input: Input, rules: &Rules) -> Result<Self, Error> {
        Ok(Self {
            is_folder: matches!(&input, Input::Path(path) if path.is_dir()),
            include: patterns("--include", &rules.options.include)?,
            exclude: patterns("--exclude", &rules.options.exclude)?,
            input,
        })
    }

    /// The files in order of name. Unwanted ones are listed only if they are of these families.
    pub fn list(&self, families: &HashSet<String>, rules: &Rules) -> Result<Vec<Listed>, Error> {
        let mut files = match &self.input {
            Input::Path(root) if self.is_folder => self.walk(root, families, rules)?,
            Input::Path(path) => self.file_and_relatives(path, families)?,
            Input::Bytes { name, bytes } => {
                let stamp = Stamp {
                    size: bytes.len() as u64,
                    modified: (0, crc32fast::hash(bytes)),
                    ..Stamp::default()
                };
                vec![Listed {
                    name: name.clone(),
                    stamp,
                    is_wanted: true,
                    origin: Origin::Bytes(bytes),
                }]
            }
            Input::Stdin => Vec::new(),
        };
        files.sort_by(|a, b| (!a.is_wanted, &a.name).cmp(&(!b.is_wanted, &b.name)));
        // Links, and a rename during the walk, show one file under two names.
        let mut inodes = HashSet::new();
        files.retain(|file| file.stamp.inode == 0 || inodes.insert(file.stamp.inode));
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    fn walk(
        &self,
        root: &Path,
        families: &HashSet<String>,
        rules: &Rules,
    ) -> Result<Vec<Listed>, Error> {
        let name_of = |path: &Path| {
            let relative = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
            relative.replace(std::path::MAIN_SEPARATOR, "/")
        };
        let walk =
            WalkDir::new(root).follow_links(true).min_depth(1).into_iter().filter_entry(|entry| {
                let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                !is_hidden && !matches_any(&self.exclude, &name_of(entry.path()))
            });
        let mut files = Vec::new();
        for entry in walk {
            let (entry, metadata) =
                match entry.and_then(|entry| entry.metadata().map(|metadata| (entry, metadata))) {
                    Ok(found) => found,
                    Err(error) => match error.io_error() {
                        Some(cause)
                            if error.depth() == 0 || cause.kind() != io::ErrorKind::NotFound =>
                        {
                            let path = error.path().unwrap_or(root);
                            if error.depth() > 0 && matches_any(&self.exclude, &name_of(path)) {
                                continue;
                            }
                            return Err(Error::unreadable(path.display(), cause));
                        }
                        // It has just been removed, or is a link that leads in a circle.
                        _ => continue,
                    },
                };
            if !metadata.is_file() {
                continue;
            }
            let name = name_of(entry.path());
            let is_included = matches_any(&self.include, &name);
            if names::is_backup(&name) && !is_included {
                if self.include.is_empty() {
                    rules.notice(format!(
                        "{name}: skipped as a backup. To read it, name it with --include."
                    ));
                }
                continue;
            }
            let is_wanted = is_included || self.include.is_empty();
            if is_wanted || families.contains(&names::family(&name)) {
                files.push(Listed {
                    name,
                    stamp: Stamp::of(&metadata),
                    is_wanted,
                    origin: Origin::Path(entry.into_path()),
                });
            }
        }
        Ok(files)
    }

    fn file_and_relatives(
        &self,
        path: &Path,
        families: &HashSet<String>,
    ) -> Result<Vec<Listed>, Error> {
        let mut paths = vec![path.to_owned()];
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        // A folder that cannot be listed only hides rotation, which then stops the job.
        if !families.is_empty()
            && let Ok(entries) = fs::read_dir(folder.unwrap_or(Path::new(".")))
        {
            let relatives = entries.flatten().filter(|entry| {
                let name = entry.file_name();
                let text = name.to_string_lossy();
                Some(&*name) != path.file_name()
                    && families.contains(&names::family(&text))
                    && !matches_any(&self.exclude, &text)
            });
            paths.extend(relatives.map(|entry| entry.path()));
        }
        let mut files = Vec::new();
        for (index, path) in paths.into_iter().enumerate() {
            match fs::metadata(&path) {
                Ok(metadata) if metadata.is_file() => files.push(Listed {
                    name: path.file_name().unwrap_or_default().to_string_lossy().into(),
                    stamp: Stamp::of(&metadata),
                    is_wanted: index == 0,
                    origin: Origin::Path(path),
                }),
                Err(error) if index == 0 && error.kind() != io::ErrorKind::NotFound => {
                    return Err(Error::unreadable(path.display(), &error));
                }
                _ => {}
            }
        }
        Ok(files)
    }
}

fn patterns(flag: &str, texts: &[String]) -> Result<Vec<Pattern>, Error> {
    let compile = |text: &String| {
        Pattern::new(text.trim_start_matches("./").trim_end_matches('/')).map_err(|error| {
            Error::new(format_args!(
                "{flag}: {text:?} is not a pattern: {}. Use one such as '*.csv' or 'logs/**/*.gz'.",
                error.msg
            ))
        })
    };
    texts.iter().map(compile).collect()
}

/// A pattern with a slash is for the whole relative name, and any other for its last part.
fn matches_any(patterns: &[Pattern], name: &str) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    patterns.iter().any(|pattern| {
        let subject =
            if pattern.as_str().contains('/') { name } else { names::split_folder(name).1 };
        pattern.matches_with(subject, options)
    })
}
