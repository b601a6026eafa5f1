//! Mistakes in a URL are refused before any broker is asked, and show no secret.

use forebay::ErrorKind;

use crate::harness::Site;
use crate::jobs::{catch_up, copy, to_topic};

#[test]
fn mistakes_are_named_and_secrets_are_not() {
    let Some(broker) = crate::harness::service("kafka") else { return };
    let site = Site::new();
    std::fs::write(site.path("bad.properties"), "# note\nsasl.password=hunter2\nacks=1\n").unwrap();
    let file = format!("/t?settings-file={}", site.path("bad.properties").display());
    let cases = [
        ("", "kafka://host:port/topic"),
        ("/t?enable.auto.commit=true", "enable.auto.commit would break"),
        ("/t?isolation.level=read_uncommitted", "isolation.level would break"),
        ("/t?topic.auto.offset.reset=latest", "set start or on-gap"),
        ("/t?enable.idempotence=false", "enable.idempotence would break"),
        (&file, "bad.properties:3: the setting acks"),
        ("/t?sasl.pasword=hunter2", "sasl.pasword"),
        ("/t?sasl.password=x&hunter2", "%26"),
        ("/t?sasl.password=hunter2%", "%25"),
        ("/t?sasl.password=hunter2&security.protocol=hunter2", "security.protocol"),
        ("/t&sasl.password=hunter2", "the topic \"t\""),
        (":hunter2@host/t", "sasl.username"),
        ("/t?format=xml", "json, text, raw, avro"),
        ("/t?format=raw", "Vec<u8>"),
    ];
    for (rest, words) in cases {
        let url = format!("kafka://{broker}{rest}");
        for result in [catch_up(&site, &url), forebay::run(to_topic(&site, &url), copy)] {
            let error = result.unwrap_err();
            assert!(error.to_string().contains(words), "{rest}: {error}");
            assert!(!error.to_string().contains("hunter2"), "{rest}: {error}");
            assert_eq!(error.kind(), ErrorKind::Usage, "{rest}: {error}");
        }
    }
    let error = catch_up(&site, &format!("kafka://{broker}/t?start=1500")).unwrap_err();
    assert!(error.to_string().contains("0:1500"), "{error}");
}
