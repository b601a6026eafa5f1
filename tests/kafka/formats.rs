//! Raw bytes, Protobuf and Avro, against bytes worked out from their specifications.

use forebay::kafka::{Format, KafkaSink, KafkaSource};
use forebay::{Data, Decimal, ErrorKind, Iter, MemorySink, Result, Time};
use rdkafka::Message as _;
use serde::{Deserialize, Serialize};

use crate::broker::Topic;
use crate::harness::{Site, assert_fails};

fn write<T: Data + Sync>(url: &str, format: Format<T>, event: T) -> Result<()> {
    let site = Site::new();
    let written = forebay::run(site.pausing().output(url).workers(1), move |job| {
        job.read("events", Iter::new([event.clone()]))
            .write("results", KafkaSink::from_output(job).format(format.clone()));
        Ok(())
    });
    written.map(drop)
}

fn read<T: Data>(url: &str, format: Format<T>) -> Result<Vec<T>> {
    let (site, events) = (Site::new(), MemorySink::new());
    let sink = events.clone();
    forebay::run(site.pausing().input(url).workers(1), move |job| {
        job.read("events", KafkaSource::from_input(job).format(format.clone()))
            .write("results", sink.clone());
        Ok(())
    })?;
    Ok(events.take())
}

fn assert_travels_as<T: Data + Sync + PartialEq + std::fmt::Debug>(
    event: T,
    format: Format<T>,
    query: &str,
    bytes: &[u8],
) {
    let Some(topic) = Topic::new(1) else { return };
    write(&topic.url(query), format.clone(), event.clone()).unwrap();
    assert_eq!(topic.read()[0].payload().unwrap(), bytes);
    assert_eq!(read(&topic.url(query), format).unwrap(), [event]);
}

#[test]
fn raw_bytes_are_left_alone() {
    assert_travels_as(vec![0u8, 255, 10], Format::json(), "format=raw", &[0, 255, 10]);
}

#[derive(Clone, PartialEq, Serialize, Deserialize, prost::Message)]
struct Reading {
    #[prost(int32, tag = "1")]
    value: i32,
    #[prost(string, tag = "2")]
    unit: String,
}

#[test]
fn protobuf_is_its_wire_format() {
    let reading = Reading { value: 150, unit: "m".into() };
    assert_travels_as(reading, Format::protobuf(), "", &[0x08, 0x96, 0x01, 0x12, 0x01, b'm']);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Payment {
    amount: Decimal,
    at: Time,
    note: Option<String>,
    tag: Vec<u8>,
}

const SCHEMA: &str = r#"{"type": "record", "name": "Payment", "fields": [
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 25, "scale": 2}},
    {"name": "note", "type": ["null", "string"]},
    {"name": "tag", "type": "bytes"},
    {"name": "version", "type": "int", "default": 3}
]}"#;

fn payment(amount: &str) -> Payment {
    Payment {
        amount: amount.parse().unwrap(),
        at: Time::from_millis(64),
        note: Some("hi".into()),
        tag: vec![255],
    }
}

fn datum(unscaled: &[u8]) -> Vec<u8> {
    [&[0x80, 0x01, 2 * unscaled.len() as u8], unscaled, &[2, 4, b'h', b'i', 2, 255, 6]].concat()
}

#[test]
fn decimals_stay_exact_in_json_and_avro() {
    // 2 to the 70th, plus 1, which no float holds.
    let large = payment("11805916207174113034.25");
    let json = r#"{"amount":"11805916207174113034.25","at":"1970-01-01T00:00:00.064Z","note":"hi","tag":[255]}"#;
    assert_travels_as(large.clone(), Format::json(), "", json.as_bytes());
    assert_travels_as(
        large,
        Format::avro(SCHEMA).unwrap(),
        "",
        &datum(&[0x40, 0, 0, 0, 0, 0, 0, 0, 1]),
    );

    let site = Site::new();
    std::fs::write(site.path("payment.avsc"), SCHEMA).unwrap();
    let framed =
        format!("format=avro&schema={}&schema-id=258", site.path("payment.avsc").display());
    let bytes = [&[0, 0, 0, 1, 2], &datum(&[0xff, 0x7f])[..]].concat();
    assert_travels_as(payment("-1.29"), Format::json(), &framed, &bytes);
}

#[test]
fn what_does_not_fit_an_avro_schema_is_refused() {
    let Some(topic) = Topic::new(1) else { return };
    let (url, bare) = (topic.url(""), Format::avro(SCHEMA).unwrap());
    let rounded = write(&url, bare.clone(), payment("0.001"));
    assert_fails(rounded, ErrorKind::Input, &["field \"amount\"", "decimal(25, 2)"]);
    topic.send_all([topic.record(0).payload(&[0, 0, 0, 0, 9, 1][..])]);
    assert_fails(read(&url, bare), ErrorKind::Input, &["offset 0"]);
    let framed = Format::<Payment>::registered_avro(&[(1, SCHEMA)]).unwrap();
    assert_fails(read(&url, framed), ErrorKind::Input, &["unknown id 9"]);
    assert_fails(Format::<Payment>::avro("{"), ErrorKind::Usage, &["schema is not valid"]);
}
