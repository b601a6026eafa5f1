//! Which files the input holds at this moment.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::names;
use crate::content::Content;
use crate::remote::{Gone, RemoteReader};
use crate::rules::Rules;
use crate::{Error, Input, Remote, RemoteFile};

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

    /// Each version counts as another file, so that all that was read is checked against it.
    fn of_remote(file: &RemoteFile) -> Self {
        let seconds = file.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let version = format!("{}/{}", file.tag, file.name);
        Self {
            size: file.size,
            // A server's times are too coarse to tell two versions apart.
            modified: (seconds, crc32fast::hash(file.tag.as_bytes())),
            inode: xxhash_rust::xxh3::xxh3_64(version.as_bytes()) >> 11,
            touched: 0,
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
    Remote(RemoteReader),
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
            Origin::Remote(reader) => Ok(Some(Stored::of_remote(reader.clone()))),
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
            Origin::Remote(reader) => Content::of_file(reader.clone(), rules.encoding).map(Some),
        };
        let content = content.map_err(|error| Error::unreadable(&self.name, &error));
        Ok(self.unless_gone(content)?.flatten())
    }

    /// Nothing, in place of the failure of a read whose file left a server meanwhile.
    pub fn unless_gone<T>(&self, outcome: Result<T, Error>) -> Result<Option<T>, Error> {
        match (outcome, &self.origin) {
            (Err(_), Origin::Remote(reader)) if reader.was_found_gone() => Ok(None),
            (outcome, _) => outcome.map(Some),
        }
    }
}

pub(super) struct Lister {
    input: Input,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    pub is_folder: bool,
    gone: Gone,
}

impl Lister {
    pub fn new(input: Input, rules: &Rules) -> Result<Self, Error> {
        Ok(Self {
            is_folder: match &input {
                Input::Path(path) => path.is_dir(),
                Input::Remote(remote) => remote.is_folder(),
                _ => false,
            },
            gone: Gone::default(),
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
            Input::Remote(remote) => self.remote_files(remote, families, rules)?,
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
            if let Some(is_wanted) = self.wants(&name, families, rules) {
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

    /// Whether a folder's file is wanted. Nothing, if it does not matter at all.
    fn wants(&self, name: &str, families: &HashSet<String>, rules: &Rules) -> Option<bool> {
        let is_included = matches_any(&self.include, name);
        if names::is_backup(name) && !is_included {
            if self.include.is_empty() {
                rules.notice(format!(
                    "{name}: skipped as a backup. To read it, name it with --include."
                ));
            }
            return None;
        }
        let is_wanted = is_included || self.include.is_empty();
        (is_wanted || families.contains(&names::family(name))).then_some(is_wanted)
    }

    fn remote_files(
        &self,
        remote: &Arc<dyn Remote>,
        families: &HashSet<String>,
        rules: &Rules,
    ) -> Result<Vec<Listed>, Error> {
        let files = remote.list();
        let files = files
            .map_err(|cause| Error::new(format_args!("{remote}: cannot be read: {cause}.")))?;
        let is_left_out = |name: &str| {
            let mut ends = name.match_indices('/').map(|(slash, _)| slash).chain([name.len()]);
            name.split('/').any(|part| part.starts_with('.'))
                || ends.any(|end| matches_any(&self.exclude, &name[..end]))
        };
        let listed = |file: RemoteFile| {
            let is_wanted = match self.is_folder {
                true if is_left_out(&file.name) => return None,
                true => self.wants(&file.name, families, rules)?,
                false => true,
            };
            let (name, stamp) = (file.name.clone(), Stamp::of_remote(&file));
            let origin = Origin::Remote(RemoteReader::new(remote, file, &self.gone));
            Some(Listed { name, stamp, is_wanted, origin })
        };
        Ok(files.into_iter().filter_map(listed).collect())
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
