//! One request and its answer, after which the connection closes.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

const LONGEST_HEAD: usize = 32 << 10;
const MOST_HEADERS: usize = 100;

const SAFEGUARDS: &str = "\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: no-store\r\n";

pub(super) struct Request {
    pub path: String,
    query: String,
    pub host: Option<String>,
}

impl Request {
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Status {
    Ok,
    BadRequest,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TooLarge,
    Unavailable,
}

impl Status {
    fn line(self) -> &'static str {
        match self {
            Self::Ok => "200 OK",
            Self::BadRequest => "400 Bad Request",
            Self::Forbidden => "403 Forbidden",
            Self::NotFound => "404 Not Found",
            Self::MethodNotAllowed => "405 Method Not Allowed",
            Self::TooLarge => "431 Request Header Fields Too Large",
            Self::Unavailable => "503 Service Unavailable",
        }
    }
}

pub(super) struct Response {
    status: Status,
    media_type: &'static str,
    body: String,
}

impl Response {
    pub fn ok(media_type: &'static str, body: impl Into<String>) -> Self {
        Self { status: Status::Ok, media_type, body: body.into() }
    }

    pub fn text(status: Status, line: impl std::fmt::Display) -> Self {
        Self { status, media_type: "text/plain", body: format!("{line}\n") }
    }

    fn send(&self, mut stream: &TcpStream, with_body: bool) -> io::Result<()> {
        let Self { status, media_type, body } = self;
        let message = format!(
            "HTTP/1.1 {}\r\nContent-Type: {media_type}; charset=utf-8\r\nContent-Length: {}\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n{SAFEGUARDS}\r\n{}",
            status.line(),
            body.len(),
            if with_body { body.as_str() } else { "" }
        );
        stream.write_all(message.as_bytes())
    }
}

pub(super) fn converse(
    mut stream: &TcpStream,
    answer: &dyn Fn(&Request) -> Response,
) -> io::Result<()> {
    let (mut head, mut length) = (vec![0; LONGEST_HEAD], 0);
    let (response, with_body) = loop {
        match stream.read(&mut head[length..])? {
            0 => return Ok(()),
            more => length += more,
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let response = match request.parse(&head[..length]) {
            Ok(httparse::Status::Partial) if length < LONGEST_HEAD => continue,
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                Response::text(Status::TooLarge, "The request is too long.")
            }
            Err(_) => Response::text(Status::BadRequest, "This port speaks plain HTTP/1.1."),
            Ok(_) if matches!(request.method, Some("GET" | "HEAD")) => answer(&owned(&request)),
            Ok(_) => Response::text(Status::MethodNotAllowed, "This server is read-only."),
        };
        break (response, request.method != Some("HEAD"));
    };
    response.send(stream, with_body)?;
    stream.shutdown(Shutdown::Write)?;
    // Closing with input unread would reset the connection, and could lose the answer.
    io::copy(&mut stream.take(4 * LONGEST_HEAD as u64), &mut io::sink()).map(drop)
}

fn owned(request: &httparse::Request<'_, '_>) -> Request {
    let target = request.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let host = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"));
    let host = host.map(|header| String::from_utf8_lossy(header.value).into());
    Request { path: path.into(), query: query.into(), host }
}
