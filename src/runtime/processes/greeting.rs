//! How a connection between machines begins: each end proves the secret, and then states its terms.
//!
//! Until a peer has proved the secret, only a fixed number of its bytes are read, and none is decoded.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::line::{read_json, write_json};
use super::seat::Link;

/// All releases must greet alike, so that they can tell each other why they do not fit.
const OPENING: &[u8; 8] = b"forebay\n";
const REFUSED: [u8; 32] = [0; 32];

type Nonces = [[u8; 32]; 2];

/// What must be the same in all processes, under the words by which a message names it.
pub(super) type Terms = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub host: usize,
    pub link: Link,
    pub terms: Terms,
}

pub(super) enum Miss {
    /// No process of a job was at the other end, or it left.
    Away(io::Error),
    Secret,
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        Self::Away(error)
    }
}

pub(super) struct Greeter {
    pub secret: Vec<u8>,
    pub host: usize,
    pub terms: Terms,
}

impl Greeter {
    pub fn call(&self, mut stream: &TcpStream, link: Link) -> Result<Hello, Miss> {
        let own = nonce()?;
        stream.write_all(&[&OPENING[..], &own].concat())?;
        let nonces = [own, read_opening(stream)?];
        stream.write_all(&self.proof(b"call", &nonces)?.finalize().into_bytes())?;
        self.check(stream, b"answer", &nonces)?;
        self.say_hello(stream, link)?;
        Ok(read_json(stream)?)
    }

    /// The caller proves the secret first, so a stranger gets nothing to try guesses against.
    pub fn answer(&self, mut stream: &TcpStream) -> Result<Hello, Miss> {
        let nonces = [read_opening(stream)?, nonce()?];
        stream.write_all(&[&OPENING[..], &nonces[1]].concat())?;
        if let Err(miss) = self.check(stream, b"call", &nonces) {
            stream.write_all(&REFUSED)?;
            return Err(miss);
        }
        stream.write_all(&self.proof(b"answer", &nonces)?.finalize().into_bytes())?;
        let hello: Hello = read_json(stream)?;
        self.say_hello(stream, hello.link)?;
        Ok(hello)
    }

    /// The first of the terms on which a peer differs, as the rest of a sentence about it.
    pub fn difference(&self, theirs: &Terms) -> Option<String> {
        self.terms.iter().find_map(|(term, own)| {
            let their = theirs.get(term).map_or("none", String::as_str);
            (their != own).then(|| format!("has {their} as its {term}, and this one has {own}"))
        })
    }

    fn say_hello(&self, stream: &TcpStream, link: Link) -> io::Result<()> {
        write_json(stream, &Hello { host: self.host, link, terms: self.terms.clone() })
    }

    fn proof(&self, role: &[u8], nonces: &Nonces) -> io::Result<Hmac<Sha256>> {
        let keyed = Hmac::<Sha256>::new_from_slice(&self.secret).map_err(io::Error::other)?;
        Ok(keyed.chain_update(role).chain_update(nonces.as_flattened()))
    }

    fn check(&self, mut stream: &TcpStream, role: &[u8], nonces: &Nonces) -> Result<(), Miss> {
        let mut proof = [0; 32];
        stream.read_exact(&mut proof)?;
        self.proof(role, nonces)?.verify_slice(&proof).map_err(|_| Miss::Secret)
    }
}

fn nonce() -> io::Result<[u8; 32]> {
    let mut nonce = [0; 32];
    getrandom::fill(&mut nonce).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(nonce)
}

/// Gives the peer's nonce.
fn read_opening(mut stream: &TcpStream) -> io::Result<[u8; 32]> {
    let (mut opening, mut nonce) = ([0; 8], [0; 32]);
    stream.read_exact(&mut opening)?;
    if opening != *OPENING {
        return Err(io::Error::other("another kind of program is at that address"));
    }
    stream.read_exact(&mut nonce).map(|()| nonce)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    fn greeter(host: usize, version: &str, groups: &str) -> Greeter {
        let terms = [("Forebay version", version), ("number of key groups", groups)];
        let terms = terms.map(|(term, value)| (term.into(), value.into())).into();
        Greeter { secret: b"shared".into(), host, terms }
    }

    /// What the caller and the callee each find wrong with the other.
    fn differences(caller: &Greeter, callee: &Greeter) -> [Option<String>; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        std::thread::scope(|scope| {
            let answered = scope.spawn(|| callee.answer(&listener.accept().unwrap().0).ok());
            let link = Link { caller: 1, callee: 0, is_line: false };
            let called = caller.call(&stream, link).ok().unwrap();
            let answered = answered.join().unwrap().unwrap();
            [caller.difference(&called.terms), callee.difference(&answered.terms)]
        })
    }

    #[test]
    fn both_ends_name_another_version_or_count_of_key_groups() {
        let own = greeter(1, "0.1.0", "128");
        assert_eq!(differences(&own, &greeter(0, "0.1.0", "128")), [None, None]);
        assert_eq!(
            differences(&own, &greeter(0, "0.2.0", "128")).map(Option::unwrap),
            [
                "has 0.2.0 as its Forebay version, and this one has 0.1.0",
                "has 0.1.0 as its Forebay version, and this one has 0.2.0"
            ]
        );
        let [said, _] = differences(&own, &greeter(0, "0.1.0", "256"));
        assert_eq!(said.unwrap(), "has 256 as its number of key groups, and this one has 128");
    }
}
