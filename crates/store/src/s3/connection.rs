//! `object_store`'s client for one bucket, and the threads that drive it.

use super::server::Session;
use async_trait::async_trait;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, S3ConditionalPut};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

const THREADS: usize = 2;

pub(super) struct Connection {
    pub store: AmazonS3,
    /// The server, for messages.
    pub server: String,
    pub has_keys: bool,
    /// Its threads exist in no fork of this process.
    pub process: u32,
    runtime: Option<Runtime>,
}

impl Connection {
    pub fn open(bucket: &str, session: &Arc<Session>) -> io::Result<Self> {
        let builder = AmazonS3Builder::from_env();
        let value = |key| builder.get_config_value(&key);
        // The library would panic on what cannot be a header or a URL.
        for (key, variable) in [
            (Key::AccessKeyId, "AWS_ACCESS_KEY_ID"),
            (Key::Token, "AWS_SESSION_TOKEN"),
            (Key::Region, "AWS_REGION"),
        ] {
            if value(key).is_some_and(|text| !text.bytes().all(|byte| byte.is_ascii_graphic())) {
                let cause = "holds a space, a line end or another odd character. Remove it";
                return Err(io::Error::other(format!("{variable} {cause}")));
            }
        }
        let endpoint = value(Key::S3Endpoint).or(value(Key::Endpoint));
        if !endpoint.as_deref().is_none_or(is_endpoint) {
            return Err(io::Error::other(
                "AWS_ENDPOINT_URL is not a server's address. Write it as https://host:port, with \
                 no user or password",
            ));
        }
        let has_keys = value(Key::AccessKeyId).is_some();
        let is_plain = endpoint.as_ref().is_some_and(|url| url.starts_with("http://"));
        let builder = if is_plain { builder.with_allow_http(true) } else { builder };
        let store = builder
            .with_bucket_name(bucket)
            .with_conditional_put(S3ConditionalPut::ETagMatch)
            .with_disable_bulk_delete(true)
            // The caller keeps time and tries again, since it must know of each failed write.
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_config(Key::Client(ClientConfigKey::Timeout), "1h")
            .with_http_connector(Counting(session.clone()))
            .build()
            .map_err(|cause| io::Error::other(format!("{cause}. Check the AWS_* variables")))?;
        let mut threads = Builder::new_multi_thread();
        threads.enable_all().worker_threads(THREADS).thread_name("forebay-s3");
        let server = endpoint.unwrap_or_else(|| "Amazon S3".into());
        let runtime = Some(threads.build()?);
        Ok(Self { store, server, has_keys, process: std::process::id(), runtime })
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Option<AbortHandle> {
        Some(self.runtime.as_ref()?.spawn(work).abort_handle())
    }
}

fn is_endpoint(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]".contains(c);
    (text.starts_with("http://") || text.starts_with("https://"))
        && text.chars().all(is_plain)
        && reqwest::Url::parse(text).is_ok()
}

impl Drop for Connection {
    fn drop(&mut self) {
        match self.runtime.take() {
            // A task of the store may hold the last handle, and tokio lets no task wait.
            Some(runtime) if Handle::try_current().is_ok() => runtime.shutdown_background(),
            Some(runtime) => runtime.shutdown_timeout(Duration::from_secs(1)),
            None => {}
        }
    }
}

#[derive(Debug)]
struct Counting(Arc<Session>);

impl HttpConnector for Counting {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let http = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Counted { http, session: self.0.clone() }))
    }
}

/// Counts requests, and makes an overloaded server's answer a failure of the connection.
#[derive(Debug)]
struct Counted {
    http: HttpClient,
    session: Arc<Session>,
}

impl Counted {
    fn count(&self, request: &HttpRequest) {
        let mut requests = self.session.requests.lock();
        let lists = request.uri().query().is_some_and(|query| query.contains("list-type="));
        requests.bytes_sent += request.body().content_length() as u64;
        *match request.method().as_str() {
            "GET" if lists => &mut requests.lists,
            "GET" => &mut requests.gets,
            "HEAD" => &mut requests.heads,
            "DELETE" => &mut requests.deletes,
            _ if request.headers().contains_key("x-amz-copy-source") => &mut requests.copies,
            _ => &mut requests.puts,
        } += 1;
    }
}

#[async_trait]
impl HttpService for Counted {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.count(&request);
        let has_body = request.method().as_str() != "HEAD";
        let response = self.http.execute(request).await?;
        self.session.has_had_answer.store(true, Relaxed);
        let length = response.headers().get("content-length").filter(|_| has_body);
        let length = length.and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        self.session.requests.lock().bytes_received += length.unwrap_or(0);
        match response.status().as_u16() {
            408 | 429 | 500 | 502.. => {
                let cause = io::Error::other(format!("it answers {}", response.status()));
                Err(HttpError::new(HttpErrorKind::Unknown, cause))
            }
            _ => Ok(response),
        }
    }
}
