//! Unary gRPC calls over one plain HTTP/2 connection.

use std::fmt::Display;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use bytes::{BufMut, Bytes};
use h2::client::SendRequest;
use http::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};

const SERVICE: &str = "http://localhost/NYT.NFlow.NProto.NCompanion.CompanionService";
/// A flag for compression, and a length.
const PREFIX: usize = 5;
/// Large enough that a reply seldom waits for the window.
const WINDOW: u32 = 16 << 20;

pub enum Address {
    Loopback(u16),
    Socket(PathBuf),
}

pub enum Fault {
    /// No answer came, or the server is going away.
    Lost(String),
    /// The server's code failed.
    Failed(String),
    /// The server will never take such a call.
    Refused(String),
}

fn lost(cause: impl Display) -> Fault {
    Fault::Lost(cause.to_string())
}

/// A request as it goes on the wire.
pub fn framed(request: &impl prost::Message) -> Result<Bytes, Fault> {
    let length = request.encoded_len();
    let stated =
        u32::try_from(length).map_err(|_| Fault::Refused("a batch is over 4 GiB".into()))?;
    let mut frame = Vec::with_capacity(PREFIX + length);
    frame.put_u8(0);
    frame.put_u32(stated);
    request.encode(&mut frame).map_err(|error| Fault::Refused(error.to_string()))?;
    Ok(frame.into())
}

pub struct Channel(SendRequest<Bytes>);

impl Channel {
    pub async fn open(address: &Address) -> Result<Self, Fault> {
        match address {
            Address::Socket(path) => {
                Self::over(UnixStream::connect(path).await.map_err(lost)?).await
            }
            Address::Loopback(port) => {
                let stream =
                    TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).await.map_err(lost)?;
                stream.set_nodelay(true).map_err(lost)?;
                Self::over(stream).await
            }
        }
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Self, Fault> {
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (sender, connection) =
            builder.max_frame_size(1 << 20).handshake(stream).await.map_err(lost)?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Gives the reply's message.
    pub async fn call(&self, method: &str, frame: Bytes) -> Result<Bytes, Fault> {
        let request = http::Request::post(format!("{SERVICE}/{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())
            .map_err(lost)?;
        let mut sender = self.0.clone().ready().await.map_err(lost)?;
        let (response, mut sending) = sender.send_request(request, false).map_err(lost)?;
        sending.send_data(frame, true).map_err(lost)?;
        let (head, mut body) = response.await.map_err(lost)?.into_parts();
        let mut reply = Vec::new();
        while let Some(chunk) = body.data().await {
            let chunk = chunk.map_err(lost)?;
            body.flow_control().release_capacity(chunk.len()).map_err(lost)?;
            reply.extend_from_slice(&chunk);
        }
        // A call that fails at once has its status among the headers.
        check_status(&body.trailers().await.map_err(lost)?.unwrap_or(head.headers))?;
        match reply.split_first_chunk::<PREFIX>() {
            Some(([0, length @ ..], message))
                if u32::from_be_bytes(*length) as usize == message.len() =>
            {
                Ok(Bytes::from(reply).slice(PREFIX..))
            }
            _ => Err(Fault::Refused("its reply is not one uncompressed message".into())),
        }
    }
}

fn check_status(headers: &HeaderMap) -> Result<(), Fault> {
    let header = |name| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let message = || percent_encoding::percent_decode(header("grpc-message")).decode_utf8_lossy();
    match header("grpc-status") {
        b"0" => Ok(()),
        // Cancelled, unavailable, or cut off.
        b"1" | b"14" | b"" => Err(lost(message())),
        // Unknown and internal: how the SDKs report a handler's error.
        b"2" | b"13" => Err(Fault::Failed(message().into())),
        code => {
            let code = String::from_utf8_lossy(code);
            Err(Fault::Refused(format!("gRPC status {code}: {}", message())))
        }
    }
}
