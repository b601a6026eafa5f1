//! A test's own prefix on the server, seen through `curl`, and jobs that use it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::harness::{Site, example, service, succeed};
use crate::purchases::{Report, reports_in};

pub const SECRET: &str = "forebay-test-secret";

pub struct Bucket {
    pub endpoint: String,
    pub site: Site,
    root: String,
}

impl Bucket {
    /// `None` if the test is skipped.
    pub fn new() -> Option<Self> {
        service("s3").map(Self::at)
    }

    pub fn at(endpoint: String) -> Self {
        Self { endpoint, site: Site::new(), root: format!("test-{:016x}", fastrand::u64(..)) }
    }

    pub fn url(&self, name: &str) -> String {
        format!("s3://forebay/{}/{name}", self.root)
    }

    /// `totals`, with no variable but the server and its keys, so that it asks nobody else.
    pub fn totals(&self, [input, output, state]: [&str; 3]) -> Command {
        let mut job = example("totals");
        job.env_clear().current_dir(self.site.path("")).env("AWS_ENDPOINT_URL", &self.endpoint);
        job.env("AWS_ACCESS_KEY_ID", "forebay").env("AWS_SECRET_ACCESS_KEY", SECRET);
        job.args(["--every-event", "--input", input, "--output", output, "--state", state]);
        job
    }

    /// With `in`, `out` and `state` on S3.
    pub fn job(&self, at_end: &str) -> Command {
        let mut job = self.totals([&self.url("in"), &self.url("out"), &self.url("state")]);
        job.args(["--at-end", at_end]);
        job
    }

    fn curl(&self) -> Command {
        let mut curl = Command::new("curl");
        curl.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        curl.args(["-q", "--silent", "--show-error", "--fail", "--globoff", "--retry", "8"]);
        curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("forebay:{SECRET}")]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl
    }

    fn address(&self, name: &str) -> String {
        format!("{}/forebay/{}/{name}", self.endpoint, self.root)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let file = self.site.path("upload");
        fs::write(&file, bytes).unwrap();
        succeed(self.curl().arg("--upload-file").arg(file).arg(self.address(name)));
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        let output = self.curl().arg(self.address(name)).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    pub fn delete(&self, name: &str) {
        succeed(self.curl().args(["--request", "DELETE", &self.address(name)]));
    }

    /// The names under a folder, relative to it.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let prefix = format!("{}/{folder}/", self.root);
        let query = format!("list-type=2&prefix={}", prefix.replace('/', "%2F"));
        let (xml, _) = succeed(self.curl().arg(format!("{}/forebay?{query}", self.endpoint)));
        assert!(xml.contains("<IsTruncated>false"), "{xml}");
        let keys = xml.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        keys.map(|key| key.strip_prefix(&prefix).unwrap().to_owned()).collect()
    }

    pub fn download(&self, folder: &str, names: &[String], to: &Path) {
        fs::create_dir_all(to).unwrap();
        let mut curl = self.curl();
        for name in names {
            curl.arg(self.address(&format!("{folder}/{name}"))).arg("--output").arg(to.join(name));
        }
        if !names.is_empty() {
            succeed(curl.args(["--create-dirs", "--fail-early"]));
        }
    }

    /// What `out/results/*.jsonl` matches.
    pub fn parts(&self) -> Vec<String> {
        self.list("out/results").into_iter().filter(|name| name.ends_with(".jsonl")).collect()
    }

    pub fn reports(&self) -> Vec<Report> {
        let folder = tempfile::tempdir().unwrap();
        self.download("out/results", &self.parts(), folder.path());
        reports_in(folder.path().into())
    }

    pub fn last_epoch(&self) -> u64 {
        self.list("state/commits").last().map_or(0, |name| name.parse().unwrap())
    }

    pub fn last_commit(&self) -> Value {
        let text = self.get(&format!("state/commits/{:012}", self.last_epoch()));
        serde_json::from_str(str::from_utf8(&text).unwrap().split_once('\n').unwrap().1).unwrap()
    }
}
