//! An object or a prefix on S3, as the file layer reads it.

use std::{fmt, io};

use forebay_files::{Remote, RemoteFile};
use forebay_store::{Listed, Pieces, Prefix};

use crate::runtime::environment::Clock;
use crate::runtime::shared::Shared;
use crate::{Error, Result};

/// Files are cut in turns and in small chunks, so this many MiB of them are kept on disk.
const MOST_KEPT: usize = 512;

pub(super) struct S3Input {
    prefix: Prefix,
    /// Its name under the prefix, if the input is one object.
    object: Option<String>,
    pieces: Pieces,
    clock: Clock,
}

impl S3Input {
    /// An object of that very name comes before a prefix.
    pub fn open(url: Prefix, may_be_empty: bool, shared: &Shared) -> Result<Self> {
        let unreadable = |cause| Error::input(format_args!("{url}: cannot be read: {cause}"));
        let (mut prefix, mut object, mut exists) = (url.clone(), None, false);
        if let Some((above, name)) = url.parent()
            && let Some(found) = above.find(&name).map_err(unreadable)?
        {
            exists = true;
            // An empty one may be the mark of a folder.
            if found.size > 0 {
                (prefix, object) = (above, Some(name));
            }
        }
        if !exists && !may_be_empty && url.is_empty().map_err(unreadable)? {
            return Err(Error::input(format_args!(
                "{url}: there is no such object, and none under it. Check the URL"
            )));
        }
        let pieces = Pieces::new(&prefix, shared.settings.cache.as_deref(), MOST_KEPT);
        let clock = shared.environment.clock.clone();
        Ok(Self { prefix, object, pieces: pieces.map_err(unreadable)?, clock })
    }
}

impl Remote for S3Input {
    fn is_folder(&self) -> bool {
        self.object.is_none()
    }

    fn list(&self) -> io::Result<Vec<RemoteFile>> {
        let listed = self.clock.off(|| match &self.object {
            Some(name) => self.prefix.find(name).map(Vec::from_iter),
            None => self.prefix.list(""),
        })?;
        let file = |Listed { name, size, modified, tag }| RemoteFile { name, size, modified, tag };
        Ok(listed.into_iter().filter(|object| object.size > 0).map(file).collect())
    }

    fn read(&self, file: &RemoteFile, offset: u64, buffer: &mut [u8]) -> io::Result<bool> {
        let tag = Some(&*file.tag).filter(|tag| !tag.is_empty());
        self.clock.off(|| self.pieces.read(&file.name, tag, offset, buffer))
    }
}

impl fmt::Display for S3Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.prefix.describe(self.object.as_deref().unwrap_or_default()))
    }
}
