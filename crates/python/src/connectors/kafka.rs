//! Topics, and their records as `forebay.kafka.Message`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use forebay::host::fail;
use forebay::kafka::{Format, KafkaSink, KafkaSource, Message, OnGap, Start};
use forebay::{Error, Job, Result, Stream};
use forebay_value::Codec;
use pyo3::prelude::*;

use crate::datum::{Class, Datum, Type};
use crate::errors::{to_python, usage};
use crate::python::Moment;
use crate::steps::Getter;

struct RawBytes;

impl Codec<Datum> for RawBytes {
    const NAME: &'static str = "raw";

    fn encode(value: &Datum, out: &mut Vec<u8>) -> Result<(), forebay_value::Error> {
        let Datum::Bytes(bytes) = value else {
            return Err(forebay_value::Error::new("the format is raw, but the event is not bytes"));
        };
        out.extend_from_slice(bytes);
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Datum, forebay_value::Error> {
        Ok(Datum::Bytes(bytes.into()))
    }

    fn heap_size(_: &Datum) -> usize {
        0
    }
}

#[derive(FromPyObject)]
enum FormatSpec {
    Named(String),
    Avro {
        #[pyo3(attribute("_schemas"))]
        schemas: Vec<(Option<u32>, String)>,
    },
}

impl FormatSpec {
    fn format(self) -> PyResult<Format<Datum>> {
        let format = match self {
            Self::Named(name) => match name.as_str() {
                "json" => Ok(Format::json()),
                "text" => Ok(Format::text()),
                "raw" => Ok(Format::of::<RawBytes>()),
                _ => {
                    return Err(usage(format_args!(
                        "{name:?} is no format. Use json, text, raw or Avro(...)"
                    )));
                }
            },
            Self::Avro { schemas } => match &schemas[..] {
                [(None, schema)] => Format::avro(schema),
                _ => Format::registered_avro(&Vec::from_iter(
                    schemas.iter().map(|(id, it)| (id.unwrap_or(0), &**it)),
                )),
            },
        };
        format.map_err(to_python)
    }
}

#[derive(FromPyObject)]
enum StartSpec {
    Named(String),
    Time(Moment),
    Offsets(BTreeMap<u32, u64>),
}

#[derive(FromPyObject)]
pub struct SourceSpec {
    url: Option<String>,
    format: Option<FormatSpec>,
    start: StartSpec,
    on_gap: String,
    messages: bool,
    settings: BTreeMap<String, String>,
}

pub fn source(job: &Job, spec: SourceSpec, kind: &Type) -> PyResult<KafkaSource<Datum>> {
    let start = match spec.start {
        StartSpec::Time(time) => Start::Time(time.0),
        StartSpec::Offsets(offsets) => Start::Offsets(offsets),
        StartSpec::Named(name) if name == "earliest" => Start::Earliest,
        StartSpec::Named(name) if name == "latest" => Start::Latest,
        StartSpec::Named(name) => {
            return Err(usage(format_args!(
                "start is earliest, latest, a time or offsets, not {name:?}"
            )));
        }
    };
    let on_gap = match spec.on_gap.as_str() {
        "stop" => OnGap::Stop,
        "skip" => OnGap::Skip,
        "restart" => OnGap::Restart,
        other => return Err(usage(format_args!("on_gap is stop, skip or restart, not {other:?}"))),
    };
    let mut source = spec.url.map_or_else(|| KafkaSource::from_input(job), KafkaSource::new);
    source = spec
        .settings
        .into_iter()
        .fold(source, |source, (name, value)| source.setting(&name, value));
    let by_type = matches!(kind, Type::Bytes).then(|| FormatSpec::Named("raw".into()));
    if let Some(format) = spec.format.or(by_type) {
        source = source.format(format.format()?);
    }
    let source = source.start(start).on_gap(on_gap);
    Ok(if spec.messages { source.messages_as(from_message) } else { source })
}

fn message_class() -> &'static Class {
    static CLASS: OnceLock<&'static Class> = OnceLock::new();
    CLASS.get_or_init(|| {
        Class::of("forebay.kafka:Message", &["value", "key", "headers", "timestamp", "origin"])
    })
}

fn from_message(Message { key, value, headers, timestamp, origin, .. }: Message<Datum>) -> Datum {
    let bytes = |bytes: Option<Vec<u8>>| Datum::from(bytes.map(|bytes| Datum::Bytes(bytes.into())));
    let headers =
        headers.into_iter().map(|(name, value)| Datum::pair(Datum::text(&name), bytes(value)));
    let origin = origin.map(|(partition, offset)| {
        Datum::pair(Datum::Int(partition.into()), Datum::integer(offset.into()))
    });
    let fields = [
        value.into(),
        bytes(key),
        Datum::list(headers),
        timestamp.map(Datum::Time).into(),
        origin.into(),
    ];
    Datum::Record(message_class(), fields.into())
}

fn key_bytes(key: &Datum) -> Result<Option<Vec<u8>>> {
    match key {
        Datum::Null => Ok(None),
        Datum::Bytes(bytes) => Ok(Some(bytes.to_vec())),
        Datum::Text(_) | Datum::Int(_) | Datum::Wide(_) => Ok(Some(key.to_string().into())),
        Datum::Uuid(id) => Ok(Some(id.to_string().into())),
        other => Err(Error::refused(format_args!(
            "{} is not bytes, text, an integer or a UUID",
            other.shown()
        ))),
    }
}

fn to_message(event: Datum) -> Result<Message<Datum>> {
    let wrong = || Error::new(format_args!("{} is no forebay.kafka.Message", event.shown()));
    let Datum::Record(class, fields) = &event else { return Err(wrong()) };
    let [value, key, Datum::Seq(_, headers), timestamp @ (Datum::Null | Datum::Time(_)), _] =
        &fields[..]
    else {
        return Err(wrong());
    };
    let mut message = Message::new(value.clone());
    message.value.take_if(|value| *value == Datum::Null);
    message.key = key_bytes(key)
        .and_then(|key| (*class == message_class()).then_some(key).ok_or_else(wrong))?;
    message.timestamp = if let Datum::Time(time) = timestamp { Some(*time) } else { None };
    for header in headers {
        let Datum::Seq(_, parts) = header else { return Err(wrong()) };
        let [Datum::Text(name), value] = &parts[..] else { return Err(wrong()) };
        message.headers.push((name.to_string(), key_bytes(value)?));
    }
    Ok(message)
}

#[derive(FromPyObject)]
pub struct SinkSpec {
    url: Option<String>,
    format: Option<FormatSpec>,
    key: Option<Getter>,
    at_least_once: bool,
    messages: bool,
    settings: BTreeMap<String, String>,
}

pub fn write(stream: Stream<Datum>, name: &str, spec: SinkSpec) -> PyResult<()> {
    let mut sink = spec.url.map_or_else(|| KafkaSink::from_output(stream.job()), KafkaSink::new);
    sink = spec.settings.into_iter().fold(sink, |sink, (name, value)| sink.setting(&name, value));
    if let Some(format) = spec.format {
        sink = sink.format(format.format()?);
    }
    if let Some(key) = spec.key {
        sink = sink.key(move |event| {
            let bytes = key.get(event).and_then(|key| key_bytes(&key));
            bytes.unwrap_or_else(|error| fail(Error::refused(error))).unwrap_or_default()
        });
    }
    let sink = if spec.at_least_once { sink.at_least_once() } else { sink };
    match spec.messages {
        true => {
            stream.try_map(&format!("{name}/messages"), to_message).write(name, sink.messages())
        }
        false => stream.write(name, sink),
    }
    Ok(())
}
