//! What `--input` and `--output` name: files, or by a URL's scheme another connector.

use std::path::PathBuf;

use super::backfill::Seam;
use super::feed::{BoxedFeed, Readable};
use super::sink::{Attachment, Writable};
use super::url::scheme_of;
use crate::api::settings::{is_plain_name, path_or_url};
use crate::runtime::shared::lock;
use crate::{Data, Error, FileSink, Files, Job, Result, Settings, Stdout};

/// The source that `--input` names. See [`Job::input`].
#[must_use]
pub struct StandardInput<T> {
    named: Named<T>,
    /// What `--backfill` names.
    history: Option<(BoxedFeed<T>, Seam)>,
}

enum Named<T> {
    Files(Box<Files<T>>),
    Url(BoxedFeed<T>),
}

impl<T: Data> StandardInput<T> {
    pub(crate) fn new(job: &Job) -> Self {
        let settings = &job.shared.settings;
        let files = |files| Named::Files(Box::new(files));
        let named = match (&settings.input_url, &settings.input, settings.sample) {
            _ if job.scripts.is_some() => Ok(files(Files::stdin())),
            (Some(url), ..) => read_url(url, settings).map(Named::Url),
            (None, Some(path), _) => Ok(files(Files::new(path))),
            (None, None, Some((name, bytes))) => Ok(files(Files::bytes(name, bytes))),
            (None, None, None) => Err(Error::usage(
                "there is nothing to read. Pass --input with a file, a folder, a URL, or - for standard input",
            )),
        };
        let input = named.and_then(|named| Ok(Self { named, history: history(settings)? }));
        input.unwrap_or_else(|mistake| {
            job.graph.borrow_mut().complain(mistake);
            Self { named: files(Files::stdin()), history: None }
        })
    }

    /// If the input is files, follows them as logs that are being written. See [`Files::live`].
    pub fn live(self) -> Self {
        match self.named {
            Named::Files(files) => Self { named: Named::Files(Box::new(files.live())), ..self },
            Named::Url(_) => self,
        }
    }
}

impl<T: Data> Readable<T> for StandardInput<T> {
    fn into_feed(self) -> BoxedFeed<T> {
        let feed = match self.named {
            Named::Files(files) => files.into_feed(),
            Named::Url(feed) => feed,
        };
        match self.history {
            Some((history, seam)) => seam.join(history, feed),
            None => feed,
        }
    }
}

fn history<T: Data>(settings: &Settings) -> Result<Option<(BoxedFeed<T>, Seam)>> {
    let Some(place) = settings.backfill.place.clone() else { return Ok(None) };
    Ok(Some((read_place(place, false, settings)?, Seam::from_flags(settings)?)))
}

/// Reads what `--input` would take. Files may be `live`.
pub(crate) fn read_place<T: Data>(
    place: PathBuf,
    live: bool,
    settings: &Settings,
) -> Result<BoxedFeed<T>> {
    match path_or_url(place) {
        (Some(path), _) if live => Ok(Files::new(path).live().into_feed()),
        (Some(path), _) => Ok(Files::new(path).into_feed()),
        (None, url) => read_url(&url.unwrap_or_default(), settings),
    }
}

fn read_url<T: Data>(url: &str, _settings: &Settings) -> Result<BoxedFeed<T>> {
    match scheme_of(url).unwrap_or_default() {
        #[cfg(feature = "kafka")]
        "kafka" => Ok(super::kafka::KafkaSource::<T>::new(url).into_feed()),
        #[cfg(not(feature = "kafka"))]
        "kafka" => Err(not_built("--input", "kafka")),
        other => Err(Error::usage(format_args!(
            "--input: there is no source for {other}:// URLs. Pass a file, a folder, or an s3:// or kafka:// URL"
        ))),
    }
}

/// The sink that `--output` names. See [`Job::output`].
pub struct StandardOutput(pub(crate) ());

impl<T: Data> Writable<T, StandardOutput> for StandardOutput {
    fn attach(self, to: Attachment<'_, T>) {
        let (job, settings) = (to.job, &to.job.shared.settings);
        let attached = match (&settings.output_url, &settings.output) {
            (Some(url), _) => write_url(url, to),
            (None, Some(_)) if !is_plain_name(to.name) => Err(Error::usage(format_args!(
                "the step {:?} names a folder under --output, so it may have only letters, digits, '-', '_' and '.'",
                to.name
            ))),
            (None, Some(folder)) => write_files(folder.join(to.name), to),
            (None, None) => {
                Stdout::json_lines().attach(to);
                Ok(())
            }
        };
        if let Err(mistake) = attached {
            job.graph.borrow_mut().complain(mistake);
        }
    }
}

/// A URL that `--output` would take, or the folder that gets the files.
pub struct OutputPlace(pub PathBuf);

impl<T: Data> Writable<T, OutputPlace> for OutputPlace {
    fn attach(self, to: Attachment<'_, T>) {
        let job = to.job;
        let attached = match path_or_url(self.0) {
            (Some(folder), _) => write_files(folder, to),
            (None, url) => write_url(&url.unwrap_or_default(), to),
        };
        if let Err(mistake) = attached {
            job.graph.borrow_mut().complain(mistake);
        }
    }
}

fn write_files<T: Data>(folder: PathBuf, to: Attachment<'_, T>) -> Result<()> {
    lock(&to.job.shared.roles).folders.insert(to.name.into(), folder.clone());
    let sink = match to.job.shared.settings.output_format.as_deref().unwrap_or("jsonl") {
        "jsonl" => FileSink::json_lines(folder),
        "csv" => FileSink::csv(folder),
        #[cfg(feature = "parquet")]
        "parquet" => FileSink::parquet(folder),
        #[cfg(feature = "yson")]
        "yson" => FileSink::yson(folder),
        #[cfg(feature = "yson")]
        "yson-binary" => FileSink::yson_binary(folder),
        other => return Err(not_built("--output-format", other.trim_end_matches("-binary"))),
    };
    sink.attach(to);
    Ok(())
}

fn write_url<T: Data>(url: &str, _to: Attachment<'_, T>) -> Result<()> {
    match scheme_of(url).unwrap_or_default() {
        #[cfg(feature = "kafka")]
        "kafka" => {
            super::kafka::KafkaSink::<T>::new(url).attach(_to);
            Ok(())
        }
        #[cfg(not(feature = "kafka"))]
        "kafka" => Err(not_built("--output", "kafka")),

        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => super::sql::attach_url(url, _to),
        #[cfg(not(feature = "postgres"))]
        "postgres" | "postgresql" => Err(not_built("--output", "postgres")),

        #[cfg(feature = "sqlite")]
        "sqlite" => super::sql::attach_url(url, _to),
        #[cfg(not(feature = "sqlite"))]
        "sqlite" => Err(not_built("--output", "sqlite")),

        #[cfg(feature = "http")]
        "http" | "https" => {
            let sink = crate::HttpSink::from_flags(url, &_to.job.shared.settings.post);
            sink.map(|sink| sink.attach(_to))
        }
        #[cfg(not(feature = "http"))]
        "http" | "https" => Err(not_built("--output", "http")),

        other => Err(Error::usage(format_args!(
            "--output: there is no sink for {other}:// URLs. \
             Pass a folder, or an s3://, kafka://, postgres://, sqlite:// or https:// URL"
        ))),
    }
}

pub(crate) fn not_built(place: &str, feature: &str) -> Error {
    Error::usage(format_args!(
        "{place}: this program was built without {feature}. Build it with Forebay's feature \"{feature}\""
    ))
}
