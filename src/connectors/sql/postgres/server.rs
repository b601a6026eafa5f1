//! How to reach a server: its URL's settings, its password and TLS.

use std::time::Duration;

use native_tls::{Certificate, Identity, TlsConnector};
use postgres::Config;
use postgres::config::{Host, SslMode, TargetSessionAttrs};
use postgres_native_tls::MakeTlsConnector;

use super::Postgres;
use super::errors::classify;
use crate::connectors::sql::address::unescape;
use crate::connectors::sql::connection::{Connection, joined};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Verify {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub(in crate::connectors::sql) struct Server {
    config: Config,
    verify: Verify,
    /// The files of `sslrootcert`, `sslcert` and `sslkey`.
    files: [Option<String>; 3],
}

impl Server {
    /// `location` is the URL between its scheme and its options, whose values are still escaped.
    pub fn parse(location: &str, options: &[(&str, &str)]) -> Result<Self> {
        let (mut mode, mut files, mut rest) =
            (std::env::var("PGSSLMODE").ok(), [None, None, None], Vec::new());
        for (name, value) in options {
            match ["sslrootcert", "sslcert", "sslkey"].iter().position(|file| file == name) {
                Some(index) => files[index] = Some(unescape(value)?),
                None if *name == "sslmode" => mode = Some(unescape(value)?),
                None => rest.push(format!("{name}={value}")),
            }
        }
        let mut config: Config = format!("postgres://{location}?{}", rest.join("&"))
            .parse()
            .map_err(|error| Error::usage(Error::from(error)).at("the database's URL"))?;
        let by_default = if files[0].is_some() { "verify-full" } else { "prefer" };
        let (mode, verify) = match mode.as_deref().unwrap_or(by_default) {
            "disable" => (SslMode::Disable, Verify::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
            "require" if files[0].is_none() => (SslMode::Require, Verify::Nothing),
            "require" | "verify-ca" => (SslMode::Require, Verify::Issuer),
            "verify-full" => (SslMode::Require, Verify::IssuerAndName),
            _ => {
                return Err(Error::usage(
                    "sslmode is disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        config.ssl_mode(mode);
        if let (None, Some(password)) = (config.get_password(), std::env::var_os("PGPASSWORD")) {
            config.password(password.as_encoded_bytes());
        }
        if config.get_application_name().is_none() {
            config.application_name("forebay");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(10));
        }
        // By default, a connection to a machine that is gone would linger for two hours.
        if options.iter().all(|(name, _)| *name != "keepalives_idle") {
            config.keepalives_idle(Duration::from_secs(30));
        }
        Ok(Self { config, verify, files })
    }

    pub fn shown(&self) -> String {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(index, host)| match host {
            Host::Tcp(name) => {
                format!("{name}:{}", ports.get(index).or(ports.first()).unwrap_or(&5432))
            }
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        });
        format!(
            "postgres://{}/{}",
            joined(hosts, ","),
            self.config.get_dbname().unwrap_or_default()
        )
    }

    /// Whoever `writes` a table must also read it from the primary, as a standby may lag.
    pub fn connect(&self, writes: bool) -> Result<Box<dyn Connection>> {
        let mut config = self.config.clone();
        if writes {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let tls = MakeTlsConnector::new(self.tls().map_err(|error| Error::usage(error).at("TLS"))?);
        Ok(Box::new(Postgres(config.connect(tls).map_err(classify)?)))
    }

    fn tls(&self) -> Result<TlsConnector> {
        let read = |file: &String| std::fs::read(file).map_err(|error| Error::new(error).at(file));
        let mut tls = TlsConnector::builder();
        tls.danger_accept_invalid_certs(self.verify < Verify::Issuer);
        tls.danger_accept_invalid_hostnames(self.verify < Verify::IssuerAndName);
        let [roots, certificate, key] = &self.files;
        if let Some(roots) = roots.as_ref().filter(|roots| *roots != "system") {
            tls.disable_built_in_roots(true);
            for root in Certificate::stack_from_pem(&read(roots)?)? {
                tls.add_root_certificate(root);
            }
        }
        match (certificate, key) {
            (Some(certificate), Some(key)) => {
                tls.identity(Identity::from_pkcs8(&read(certificate)?, &read(key)?)?);
            }
            (None, None) => {}
            _ => return Err(Error::new("sslcert and sslkey go together")),
        }
        Ok(tls.build()?)
    }
}
