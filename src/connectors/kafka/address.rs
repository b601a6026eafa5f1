//! A `kafka://` URL: the brokers, the topic, and settings for Forebay and for librdkafka.
//!
//! A URL may hold secrets, so no error repeats it, and an address cannot be printed.

use std::collections::BTreeMap;

use crate::connectors::url;
use crate::{Error, Result};

const FORM: &str = "a Kafka URL has the form kafka://host:port/topic?name=value&name=value";

/// The settings that the guarantees rest on, each with the values that do no harm.
const RESERVED: [(&str, &[&str]); 16] = [
    ("acks", &["all", "-1"]),
    ("allow.auto.create.topics", &["false"]),
    ("auto.commit.enable", &["false"]),
    ("auto.offset.reset", &["error"]),
    ("delivery.report.only.error", &[]),
    ("delivery.timeout.ms", &[]),
    ("enable.auto.commit", &["false"]),
    ("enable.auto.offset.store", &["false"]),
    ("enable.idempotence", &["true"]),
    ("enable.partition.eof", &["true"]),
    ("isolation.level", &["read_committed"]),
    ("message.send.max.retries", &[]),
    ("message.timeout.ms", &[]),
    ("queuing.strategy", &["fifo"]),
    ("request.required.acks", &["all", "-1"]),
    ("retries", &[]),
];

/// librdkafka's other names for the settings to which Forebay gives a default.
const ALIASES: [(&str, &str); 2] = [
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("queue.buffering.max.ms", "linger.ms"),
];

#[derive(Clone)]
pub(super) struct Address {
    pub brokers: String,
    pub topic: String,
    pub settings: BTreeMap<String, String>,
}

/// An address as the user has stated it so far. Its mistakes show when the job starts.
#[derive(Default)]
pub(super) struct Stated {
    pub url: Option<String>,
    pub settings: Vec<(String, String)>,
}

impl Stated {
    /// The URL's settings override the builder's, and a settings file's count where it is named.
    pub fn parse(&self) -> Result<Address> {
        let mistake = || Error::usage(FORM);
        let url = self.url.as_deref().and_then(|url| url.strip_prefix("kafka://"));
        let url = url.ok_or_else(mistake)?;
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        if place.contains('@') {
            return Err(Error::usage(
                "a Kafka URL takes no user before its host. Set sasl.username and sasl.password",
            ));
        }
        let (brokers, topic) = place.split_once('/').ok_or_else(mistake)?;
        if brokers.is_empty() || topic.is_empty() {
            return Err(mistake());
        }
        let (brokers, topic) = (brokers.into(), unescape(topic)?);
        let mut address = Address { brokers, topic, settings: BTreeMap::new() };
        for (name, value) in &self.settings {
            address.add(name, value)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(|| {
                Error::usage(format_args!("{FORM}. Within a value, write & as %26"))
            })?;
            address.add(name, &unescape(value)?)?;
        }
        Ok(address)
    }
}

impl Address {
    fn add(&mut self, name: &str, value: &str) -> Result<()> {
        if name != "settings-file" {
            return self.set(name, value);
        }
        let text = std::fs::read_to_string(value).map_err(|error| {
            Error::usage(format_args!("cannot read the settings file {value}: {error}"))
        })?;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim))
        {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let set = match line.split_once('=') {
                Some((name, setting)) => self.set(name.trim(), setting.trim()),
                None => Err(Error::usage("a line has the form name=value")),
            };
            set.map_err(|error| error.at(format_args!("{value}:{number}")))?;
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        // What is no name may be the rest of a password.
        if !name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c))
        {
            return Err(Error::usage("a setting's name has only a-z, 0-9, '.', '-' and '_'"));
        }
        // librdkafka takes a topic's settings with this prefix too.
        let plain = name.strip_prefix("topic.").unwrap_or(name);
        if let Some((_, harmless)) = RESERVED.iter().find(|(reserved, _)| *reserved == plain) {
            if harmless.contains(&value) {
                return Ok(());
            }
            let hint = match plain {
                "auto.offset.reset" => ", and set start or on-gap",
                _ => "",
            };
            return Err(Error::usage(format_args!(
                "the setting {name} would break Forebay's guarantees. Leave it out{hint}"
            )));
        }
        // A file that other clients share names the brokers too, but the URL decides.
        if !matches!(name, "bootstrap.servers" | "metadata.broker.list") {
            let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
            self.settings.insert(alias.map_or(name, |(_, name)| name).into(), value.into());
        }
        Ok(())
    }

    /// Takes one of Forebay's own options out, so that librdkafka does not see it.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.settings.remove(name)
    }

    /// Takes an option that is one of a few words.
    pub fn choose<V: Copy>(&mut self, name: &str, choices: &[(&str, V)]) -> Result<Option<V>> {
        let Some(word) = self.take(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(choice, _)| *choice == word);
        chosen.map(|(_, value)| Some(*value)).ok_or_else(|| {
            let words = Vec::from_iter(choices.iter().map(|(choice, _)| *choice)).join(", ");
            Error::usage(format_args!("{name}={word}: choose one of {words}"))
        })
    }

    /// The text with every secret of these settings blotted out.
    pub fn scrub(&self, text: &str) -> String {
        let is_secret = |name: &str| {
            ["password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer.config"]
                .iter()
                .any(|word| name.contains(word))
        };
        let secrets = self.settings.iter().filter(|(name, _)| is_secret(name));
        let secrets = secrets.map(|(_, value)| value).filter(|value| !value.is_empty());
        secrets.fold(text.into(), |text, secret| text.replace(secret, "***"))
    }
}

pub(super) fn check_topic(topic: &str) -> Result<()> {
    let plain = topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if plain && (1..=249).contains(&topic.len()) {
        return Ok(());
    }
    // With a mistyped `?`, the settings would be part of it.
    let shown = topic.split(['&', '=', ';']).next().unwrap_or_default();
    Err(Error::usage(format_args!(
        "the topic {shown:?} must have up to 249 letters, digits, '.', '_' and '-', and nothing else"
    )))
}

fn unescape(text: &str) -> Result<String> {
    url::unescape(text).ok_or_else(|| Error::usage("a Kafka URL has a stray %. Write it as %25"))
}
