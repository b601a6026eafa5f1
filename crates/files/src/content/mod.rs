//! A file's content: its bytes once decompressed, in an encoding where ASCII is itself.
//!
//! Offsets and fingerprints refer to content, so they outlive compression.

mod fingerprint;
mod pipe;
mod transcode;
mod zstd;

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use encoding_rs::Encoding;

pub(crate) use fingerprint::{EDGE, Fingerprint, Thoroughness};
use pipe::Pipe;

type Stream = Box<dyn Read + Send>;

pub(crate) trait Seekable: Read + Seek + Send + 'static {}

impl<T: Read + Seek + Send + 'static> Seekable for T {}

/// How a request for more content ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Supply {
    /// It was met, and there may be more.
    More,
    /// A pipe is open but has nothing now.
    Waiting,
    /// There is no more, though more could be appended.
    Ended,
    /// An archive reached its proper end.
    Sealed,
    /// An archive stops short of its end.
    CutShort,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    None,
    Gzip,
    Zstd,
}

pub(crate) struct Content {
    reader: Reader,
    pub packing: Packing,
    meter: Arc<Meter>,
}

enum Reader {
    Plain(Box<dyn Seekable>),
    Stream(Stream),
    Pipe(Pipe),
}

/// What was taken from the disk, beneath any decoder.
#[derive(Default)]
struct Meter {
    bytes: AtomicU64,
    exhausted: AtomicBool,
}

struct Metered(Stream, Arc<Meter>);

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.bytes.fetch_add(count as u64, Relaxed);
        self.1.exhausted.store(count == 0 && !buffer.is_empty(), Relaxed);
        Ok(count)
    }
}

impl Content {
    pub fn of_file(
        mut file: impl Seekable,
        encoding: Option<&'static Encoding>,
    ) -> io::Result<Self> {
        let magic = read_magic(&mut file)?;
        file.rewind()?;
        if packing_of(&magic) != Packing::None || transcode::needed(&magic, encoding).is_some() {
            return Self::of_stream(Box::new(file), encoding);
        }
        Ok(Self {
            reader: Reader::Plain(Box::new(file)),
            packing: Packing::None,
            meter: Arc::default(),
        })
    }

    pub fn of_stream(raw: Stream, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        let meter = Arc::new(Meter::default());
        let mut raw = Metered(raw, meter.clone());
        let magic = read_magic(&mut raw)?;
        let packing = packing_of(&magic);
        let raw = Cursor::new(magic.clone()).chain(raw);
        let mut stream: Stream = match packing {
            Packing::None => Box::new(raw),
            Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(raw))),
            Packing::Zstd => Box::new(zstd::Frames::new(BufReader::new(raw))),
        };
        let mut start = magic;
        if packing != Packing::None {
            match read_magic(&mut stream) {
                Ok(bytes) => {
                    start = bytes;
                    stream = Box::new(Cursor::new(start.clone()).chain(stream));
                }
                Err(_) if meter.exhausted.load(Relaxed) => stream = Box::new(StopsShort),
                Err(error) => return Err(error),
            }
        }
        if let Some(encoding) = transcode::needed(&start, encoding) {
            stream = Box::new(transcode::ToUtf8::new(stream, encoding));
        }
        Ok(Self { reader: Reader::Stream(stream), packing, meter })
    }

    /// Content that is read on a thread of its own. It starts at the tail of `read_before`.
    pub fn of_pipe(
        open: impl FnOnce() -> io::Result<Stream> + Send + 'static,
        encoding: Option<&'static Encoding>,
        read_before: Fingerprint,
    ) -> io::Result<Self> {
        let pipe = Pipe::start(move || Self::of_stream(open()?, encoding), read_before)?;
        Ok(Self { reader: Reader::Pipe(pipe), packing: Packing::None, meter: Arc::default() })
    }

    /// Appends about `count` bytes, or what there is.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, count: usize) -> io::Result<Supply> {
        buffer.reserve_exact(count);
        let result = match &mut self.reader {
            Reader::Plain(file) => file.take(count as u64).read_to_end(buffer),
            Reader::Stream(stream) => stream.take(count as u64).read_to_end(buffer),
            Reader::Pipe(pipe) => return pipe.fill(buffer, count),
        };
        self.supply(result.map(|read| read == count))
    }

    /// Like `fill`, but returns as soon as there is anything.
    fn fill_some(&mut self, buffer: &mut Vec<u8>, count: usize) -> io::Result<Supply> {
        let Reader::Stream(stream) = &mut self.reader else {
            return self.fill(buffer, count);
        };
        let start = buffer.len();
        buffer.resize(start + count, 0);
        let result = read_once(stream, &mut buffer[start..]);
        buffer.truncate(start + result.as_ref().map_or(0, |read| *read));
        self.supply(result.map(|read| read > 0))
    }

    /// Passes over the first `count` bytes. A later read finds out if there were fewer.
    pub fn skip(&mut self, count: u64) -> io::Result<Supply> {
        let result = match &mut self.reader {
            Reader::Plain(file) => file.seek(SeekFrom::Start(count)).map(|_| count),
            Reader::Stream(stream) => io::copy(&mut stream.take(count), &mut io::sink()),
            Reader::Pipe(_) => Ok(count),
        };
        self.supply(result.map(|skipped| skipped == count))
    }

    fn supply(&mut self, met: io::Result<bool>) -> io::Result<Supply> {
        let packed = self.packing != Packing::None;
        match met {
            Ok(true) => Ok(Supply::More),
            Ok(false) if packed => Ok(Supply::Sealed),
            Ok(false) => Ok(Supply::Ended),
            Err(_) if packed && self.meter.exhausted.load(Relaxed) => {
                // A decoder that has failed cannot be trusted to fail again.
                self.reader = Reader::Stream(Box::new(StopsShort));
                Ok(Supply::CutShort)
            }
            Err(error) => Err(error),
        }
    }

    pub fn can_seek(&self) -> bool {
        matches!(self.reader, Reader::Plain(_))
    }

    /// The bytes taken from the disk, where that differs from the offset in the content.
    pub fn read_on_disk(&self) -> Option<u64> {
        matches!(self.reader, Reader::Stream(_)).then(|| self.meter.bytes.load(Relaxed))
    }
}

struct StopsShort;

impl Read for StopsShort {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

fn read_once(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match reader.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// The first four bytes, or a shorter first line, so that a pipe is not left waiting.
fn read_magic(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut magic, mut length) = ([0; 4], 0);
    let holds_line =
        |bytes: &[u8]| bytes.len() > 1 && bytes.contains(&b'\n') && !bytes.contains(&0);
    while length < magic.len() && !holds_line(&magic[..length]) {
        match read_once(reader, &mut magic[length..])? {
            0 => break,
            count => length += count,
        }
    }
    Ok(magic[..length].to_vec())
}

fn packing_of(magic: &[u8]) -> Packing {
    match magic {
        [0x1f, 0x8b, ..] => Packing::Gzip,
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Packing::Zstd,
        _ => Packing::None,
    }
}
