//! Reads a database's URL or path. No message here repeats a URL, which may hold a password.

use std::time::Duration;

use super::connection::{Connection, Dialect};
use super::plan::Role;
use crate::connectors::url::{self, is_garbled_url, scheme_of};
use crate::{Error, Result, parse_duration};

const FIRST_TIMEOUT: Duration = Duration::from_secs(30);

/// Opens a connection for a table in this role.
pub(super) type Connect = Box<dyn Fn(Role) -> Result<Box<dyn Connection>> + Send + Sync>;

/// Takes one of a URL's options by its name and value, or says that it is not its own.
pub(super) type TakeOption<'a> = &'a mut dyn FnMut(&str, &str) -> Result<bool>;

pub(super) struct Address {
    pub dialect: Dialect,
    /// What messages call it.
    pub shown: String,
    /// How long a first try waits for an answer.
    pub timeout: Duration,
    pub connect: Connect,
}

impl Address {
    pub fn parse(place: &str, take: TakeOption<'_>) -> Result<Self> {
        let Some(scheme) = scheme_of(place) else {
            if place.is_empty() || place.contains("password=") || is_garbled_url(place) {
                return Err(Error::usage(
                    "a database is a SQLite file's path, or a URL such as postgres://user@host/name",
                ));
            }
            return sqlite(place);
        };
        let dialect = match scheme {
            "sqlite" => Dialect::Sqlite,
            "postgres" | "postgresql" => Dialect::Postgres,
            other => {
                return Err(Error::usage(format_args!(
                    "{other}:// names no database. Pass a postgres:// URL or a SQLite file's path"
                )));
            }
        };
        let rest = &place[scheme.len() + 3..];
        // A part of such a password would be taken for a host or an option, and so be shown.
        let unclear = |(before, _): (&str, &str)| before.contains(['@', '/', '?']);
        if dialect == Dialect::Postgres && rest.rsplit_once('@').is_some_and(unclear) {
            return Err(Error::usage(
                "the database's URL is ambiguous. In a name or password, write @ as %40, / as %2F and ? as %3F",
            ));
        }
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (mut timeout, mut options) = (FIRST_TIMEOUT, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, written) = option.split_once('=').ok_or_else(|| {
                Error::usage("an option in the database's URL has no value. Write name=value")
            })?;
            let value = unescape(written)?;
            if name == "timeout" {
                timeout = parse_duration(&value).map_err(|error| Error::usage(error).at(name))?;
            } else if !take(name, &value)? {
                options.push((name, written));
            }
        }
        let address = match (dialect, options.first()) {
            (Dialect::Postgres, _) => postgres(location, &options)?,
            (Dialect::Sqlite, None) => sqlite(&unescape(location)?)?,
            (Dialect::Sqlite, Some((name, _))) => {
                return Err(Error::usage(format_args!("a sqlite:// URL has no option {name:?}")));
            }
        };
        Ok(Self { timeout: timeout.max(Duration::from_millis(100)), ..address })
    }
}

pub(super) fn unescape(text: &str) -> Result<String> {
    url::unescape(text)
        .ok_or_else(|| Error::usage("the database's URL has a wrong % escape. Write % as %25"))
}

#[cfg(feature = "sqlite")]
fn sqlite(path: &str) -> Result<Address> {
    // To SQLite, some relative paths are URIs or databases in memory.
    let file = std::path::absolute(path).map_err(|error| Error::usage(error).at("sqlite://"))?;
    let connect: Connect = Box::new(move |role| super::sqlite::connect(&file, role.is_sink()));
    Ok(Address { dialect: Dialect::Sqlite, shown: path.into(), timeout: FIRST_TIMEOUT, connect })
}

#[cfg(not(feature = "sqlite"))]
fn sqlite(_: &str) -> Result<Address> {
    Err(crate::connectors::standard::not_built("the database", "sqlite"))
}

#[cfg(feature = "postgres")]
fn postgres(location: &str, options: &[(&str, &str)]) -> Result<Address> {
    let server = super::postgres::Server::parse(location, options)?;
    let shown = server.shown();
    let connect: Connect = Box::new(move |role| server.connect(role != Role::Joined));
    Ok(Address { dialect: Dialect::Postgres, shown, timeout: FIRST_TIMEOUT, connect })
}

#[cfg(not(feature = "postgres"))]
fn postgres(_: &str, _: &[(&str, &str)]) -> Result<Address> {
    Err(crate::connectors::standard::not_built("the database", "postgres"))
}
