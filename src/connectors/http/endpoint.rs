//! One request to the receiver. Of its URL, only the scheme, host and port are ever shown.

use std::io::Read;
use std::net::IpAddr;

use forebay_value::Time;
use ureq::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Proxy};

use super::Stated;
use super::reply::{Reply, retry_at};
use crate::{Error, Result};

/// This much of an answer is read, which frees the connection for the next request.
const READ_OF_ANSWER: u64 = 64 << 10;
const SHOWN_OF_ANSWER: usize = 300;
/// Shorter words are too common to be hidden.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Endpoint {
    pub shown: String,
    agent: Agent,
    uri: Uri,
    headers: HeaderMap,
    key_header: HeaderName,
    accepted: Vec<u16>,
    /// The words of the URL and of the headers' values, which an answer may repeat. Longest first.
    secrets: Vec<String>,
}

impl Endpoint {
    pub fn new(stated: &Stated, step: &str) -> Result<Self> {
        let uri = parse_url(&stated.url).ok_or_else(|| {
            Error::usage(
                "the HTTP sink's URL is not valid. Write it as https://host:port/path, with special characters percent-encoded",
            )
        })?;
        let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let key_header = header_name(&stated.key_header)?;
        let path = uri.path_and_query().map_or("", |path| path.as_str());
        let values = stated.headers.iter().map(|(_, value)| value.as_str());
        let words =
            values.chain([path]).flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let mut secrets =
            Vec::from_iter(words.filter(|it| it.len() >= SHORTEST_SECRET).map(String::from));
        secrets.sort_by_key(|word| std::cmp::Reverse(word.len()));
        Ok(Self {
            shown: format!("{scheme}://{host}{port}"),
            agent: agent(stated, host),
            headers: headers(stated, step, &key_header)?,
            accepted: stated.accepted.clone(),
            uri,
            key_header,
            secrets,
        })
    }

    pub fn post(&self, key: &str, body: &str, now: impl Fn() -> Time) -> Reply {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, self.uri.clone());
        *request.headers_mut() = self.headers.clone();
        match HeaderValue::from_str(key) {
            Ok(key) => request.headers_mut().insert(self.key_header.clone(), key),
            Err(error) => return Reply::Fatal(error.to_string()),
        };
        let mut response = match self.agent.run(request) {
            Ok(response) => response,
            Err(error) => return self.failed(&error),
        };
        let mut answer = Vec::new();
        // The status has told all that matters, so an answer that breaks off changes nothing.
        let read = response.body_mut().as_reader().take(READ_OF_ANSWER).read_to_end(&mut answer);
        let status = response.status();
        if status.is_success() || self.accepted.contains(&status.as_u16()) {
            return Reply::Taken;
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok());
        let excerpt = || read.map(|_| self.excerpt(&answer)).unwrap_or_default();
        Reply::of_status(
            &self.shown,
            status,
            retry_after.and_then(|it| retry_at(it, now())),
            excerpt,
        )
    }

    fn failed(&self, error: &ureq::Error) -> Reply {
        use ureq::Error::{BadUri, Http, InvalidProxyUrl, NativeTls};
        let shown = &self.shown;
        match error {
            // These would repeat the URL.
            BadUri(_) | Http(_) | InvalidProxyUrl => Reply::Fatal(format!(
                "no request to {shown} can be made. Check the URL and the proxy"
            )),
            NativeTls(cause) if cause.to_string().to_lowercase().contains("certificate") => {
                Reply::Fatal(format!(
                    "the certificate of {shown} is not trusted: {cause}. Check the host's name, or \
                     add its authority to the system's roots"
                ))
            }
            _ => Reply::Passing(format!("{shown} did not answer: {error}"), None),
        }
    }

    /// The start of an answer, with the words hidden that may be secrets.
    fn excerpt(&self, answer: &[u8]) -> String {
        // A password in the URL is sent encoded, and would not be recognised.
        if self.uri.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            return String::new();
        }
        let text = String::from_utf8_lossy(answer).into_owned();
        let text = self.secrets.iter().fold(text, |text, secret| text.replace(secret, "…"));
        let printable = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        printable.take(SHOWN_OF_ANSWER).collect()
    }
}

fn parse_url(url: &str) -> Option<Uri> {
    let uri: Uri = url.parse().ok()?;
    let place = uri.authority()?.as_str().rsplit('@').next()?;
    // With a slash in a password, its start would be taken for the port.
    let has_plain_port = place == uri.host()? || uri.port().is_some();
    let is_http = matches!(uri.scheme_str(), Some("http" | "https"));
    (is_http && has_plain_port && !uri.host()?.is_empty()).then_some(uri)
}

fn agent(stated: &Stated, host: &str) -> Agent {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls);
    let config = Agent::config_builder()
        .tls_config(tls.root_certs(RootCerts::PlatformVerifier).build())
        .proxy(if is_local { None } else { Proxy::try_from_env() })
        // A redirect would take the headers elsewhere, and most turn a POST into a GET.
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(stated.timeout))
        .max_idle_connections(stated.concurrency)
        .max_idle_connections_per_host(stated.concurrency)
        .user_agent(concat!("forebay/", env!("CARGO_PKG_VERSION")));
    config.build().into()
}

fn header_name(name: &str) -> Result<HeaderName> {
    // A name that is not valid may be a value that has slipped, so it is not shown.
    name.parse().map_err(|_| Error::usage("a header's name may have only letters, digits and '-'"))
}

fn headers(stated: &Stated, step: &str, key_header: &HeaderName) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &stated.headers {
        let name = header_name(name)?;
        if [key_header, &CONTENT_LENGTH, &TRANSFER_ENCODING].contains(&&name) {
            return Err(Error::usage(format_args!(
                "the sink sets the header {name} itself. Leave it out"
            )));
        }
        let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
            Error::usage(format_args!(
                "the value of the header {name} has a line end or another control character. Remove it"
            ))
        })?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    headers.entry("forebay-step").or_insert(step.escape_default().to_string().parse()?);
    Ok(headers)
}
