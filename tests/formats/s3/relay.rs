//! A server on loopback that stands between a job and S3, to watch and spoil its requests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub body: Vec<u8>,
}

impl Request {
    pub fn is(&self, method: &str, part_of_path: &str) -> bool {
        self.method == method && self.path.contains(part_of_path)
    }
}

pub enum Fate {
    Pass,
    /// The server acts on it, and the job never hears so.
    LoseAnswer,
    HangUp,
    Answer(u16, String),
}

pub struct Relay {
    pub endpoint: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Relay {
    pub fn new(server: &str, fate: impl Fn(&Request) -> Fate + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let relay = Self { endpoint, seen: Arc::default() };
        let shared = Arc::new((server.replace("http://", ""), relay.seen.clone(), fate));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (server, seen, fate) = &*shared;
                    serve(&client, server, &|request| {
                        seen.lock().unwrap().push(request.clone());
                        fate(request)
                    })
                });
            }
        });
        relay
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

/// One request for each connection.
fn serve(mut client: &TcpStream, server: &str, fate: &dyn Fn(&Request) -> Fate) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let headers = head.to_lowercase();
    let length = headers.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let words = Vec::from_iter(head.split(' '));
    let request = Request { method: words[0].into(), path: words[1].into(), headers, body };
    let forward = || {
        let mut server = TcpStream::connect(server)?;
        let head = format!("{}\r\nconnection: close\r\n\r\n", head.trim_end());
        server.write_all(&[head.as_bytes(), &request.body].concat()).map(|()| server)
    };
    // SeaweedFS sometimes answers and stays connected, so nothing may wait for it to hang up.
    match fate(&request) {
        Fate::Pass => io::copy(&mut forward()?, &mut client).map(drop),
        Fate::LoseAnswer => forward()?.read_exact(&mut [0]),
        Fate::HangUp => Ok(()),
        Fate::Answer(status, body) => {
            let head =
                format!("etag: \"0\"\r\nconnection: close\r\ncontent-length: {}", body.len());
            client.write_all(format!("HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}").as_bytes())
        }
    }
}
