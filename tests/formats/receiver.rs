//! An HTTP server on loopback, which records its requests and answers as a test says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `POST /path HTTP/1.1`.
    pub line: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn key(&self) -> &str {
        &self.headers["idempotency-key"]
    }
}

/// Given a request and the number of those before it, gives the status and any header lines.
/// An empty answer drops the connection.
type Answer = dyn Fn(&Request, usize) -> String + Send + Sync;

pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    pub fn start(answer: impl Fn(&Request, usize) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let receiver = Self { url, requests: Arc::default() };
        let (requests, answer) = (receiver.requests.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                thread::spawn(move || serve(stream, &requests, &*answer));
            }
        });
        receiver
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Each answer's body repeats the request's line and headers, as careless servers do.
fn serve(stream: TcpStream, requests: &Mutex<Vec<Request>>, answer: &Answer) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut lines =
            (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?;
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
        stream.read_exact(&mut body).ok()?;
        let request = Request { line, headers, body: serde_json::from_slice(&body).unwrap() };
        let before = {
            let mut requests = requests.lock().unwrap();
            requests.push(request.clone());
            requests.len() - 1
        };
        let head = Some(answer(&request, before)).filter(|head| !head.is_empty())?;
        let (status, more) = head.split_at(3);
        let body = format!("you sent {} {:?}", request.line, request.headers);
        let length = body.len();
        let answer = format!("HTTP/1.1 {status} X{more}\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.get_mut().write_all(answer.as_bytes()).ok()?;
    }
}
