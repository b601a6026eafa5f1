//! A stand-in for the engine: it scans, cuts, parses and restarts.

use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use forebay_files::{
    BadRecord, Change, Cut, Error, FileSet, Input, ReadOptions, fields_of, wants_text,
};
use serde::de::DeserializeOwned;

pub type Records<T> = Vec<(u64, Result<T, BadRecord>)>;

pub fn options<T: DeserializeOwned>() -> ReadOptions {
    ReadOptions {
        fields: fields_of::<T>(),
        wants_text: wants_text::<T>(),
        ..ReadOptions::default()
    }
}

pub fn growing<T: DeserializeOwned>() -> ReadOptions {
    ReadOptions { growing: true, ..options::<T>() }
}

pub struct Job {
    pub files: FileSet,
    pub changes: Vec<Change>,
    input: Input,
    options: ReadOptions,
}

impl Job {
    pub fn new(input: Input, options: ReadOptions) -> Self {
        let files = FileSet::open(input.clone(), options.clone(), None).unwrap();
        Self { files, changes: Vec::new(), input, options }
    }

    pub fn on(path: &Path, options: ReadOptions) -> Self {
        Self::new(Input::Path(path.into()), options)
    }

    pub fn stored(&self) -> String {
        serde_json::to_string(&self.files.positions()).unwrap()
    }

    pub fn restart(&mut self) {
        let stored = serde_json::from_str(&self.stored()).unwrap();
        self.files = FileSet::open(self.input.clone(), self.options.clone(), Some(stored)).unwrap();
    }

    pub fn ready(&mut self) -> Result<Vec<u32>, Error> {
        let changes = self.files.scan()?;
        self.changes.extend(changes.iter().cloned());
        let ready = changes.into_iter().filter_map(|change| match change {
            Change::Ready { file, .. } => Some(file),
            Change::Gone { .. } => None,
        });
        Ok(ready.collect())
    }

    /// Returns nothing at the end of the file.
    pub fn chunk<T: DeserializeOwned>(
        &mut self,
        file: u32,
        size: usize,
    ) -> Result<Option<Records<T>>, Error> {
        loop {
            match self.files.cut(file, size)? {
                Cut::Chunk(chunk) => {
                    let mut records = Vec::new();
                    chunk.parse(&mut records);
                    return Ok(Some(records));
                }
                Cut::Waiting => std::thread::yield_now(),
                Cut::End => return Ok(None),
            }
        }
    }

    pub fn drain<T: DeserializeOwned>(&mut self, size: usize) -> Result<Records<T>, Error> {
        let mut records = Vec::new();
        for file in self.ready()? {
            while let Some(chunk) = self.chunk(file, size)? {
                records.extend(chunk);
            }
        }
        Ok(records)
    }

    pub fn lines(&mut self) -> Vec<String> {
        good(self.drain(1 << 16).unwrap())
    }

    pub fn notices(&mut self) -> String {
        self.files.take_notices().join("\n")
    }
}

pub fn bundled(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input::Bytes { name: name.into(), bytes: bytes.as_ref().to_vec().leak() }
}

/// Reads one file, and checks that neither the chunk size nor restarts change the outcome.
pub fn try_read<T>(
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: ReadOptions,
) -> Result<Records<T>, String>
where
    T: DeserializeOwned + PartialEq + Debug,
{
    let input = bundled(name, &bytes);
    let read = |size: usize, restarts: bool| {
        let mut job = Job::new(input.clone(), options.clone());
        let (mut records, mut ready) = (Records::<T>::new(), job.ready()?);
        while let Some(chunk) =
            ready.first().map(|file| job.chunk(*file, size)).transpose()?.flatten()
        {
            records.extend(chunk);
            if let Some((_, Err(bad))) =
                records.iter().find(|(_, record)| record.as_ref().is_err_and(|bad| bad.whole_file))
            {
                let stop = job.files.cut(0, size).err().unwrap();
                assert!(stop.to_string().contains(&bad.cause));
                return Err(stop);
            }
            if restarts {
                job.restart();
                ready = job.ready()?;
            }
        }
        Ok::<_, Error>(records)
    };
    let outcome = |size, restarts| read(size, restarts).map_err(|error| error.to_string());
    let whole = outcome(1 << 20, false);
    for (size, restarts) in [(1, true), (2, false), (13, false), (41, true)] {
        let shown = bytes.as_ref().escape_ascii();
        assert_eq!(outcome(size, restarts), whole, "chunks of {size}: {shown}");
    }
    assert!(whole.iter().all(|records| records.is_sorted_by(|a, b| a.0 < b.0)));
    whole
}

pub fn read<T: DeserializeOwned + PartialEq + Debug>(
    name: &str,
    bytes: impl AsRef<[u8]>,
) -> Records<T> {
    try_read(name, bytes, options::<T>()).unwrap()
}

pub fn good<T>(records: Records<T>) -> Vec<T> {
    records.into_iter().map(|(_, record)| record.unwrap()).collect()
}

/// The numbers of the good records, and the bad records.
pub fn sorted<T>(records: Records<T>) -> (Vec<u64>, Vec<BadRecord>) {
    let numbers = records.iter().filter(|(_, record)| record.is_ok()).map(|(number, _)| *number);
    (numbers.collect(), records.into_iter().filter_map(|(_, record)| record.err()).collect())
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes.as_ref(), ruzstd::encoding::CompressionLevel::Fastest)
}

pub fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn follow(&self) -> Job {
        Job::on(self.0.path(), growing::<String>())
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let mut file = fs::File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }
}

pub fn numbered(range: std::ops::Range<usize>) -> String {
    range.map(|number| format!("line {number}\n")).collect()
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// A file that another implementation wrote.
#[cfg(any(feature = "parquet", feature = "yson"))]
pub fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/data").join(name)).unwrap()
}
