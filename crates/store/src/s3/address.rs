//! `s3://bucket/prefix`, taken apart.

use crate::Error;
use std::{fmt, path::Path};

/// Whether a place is meant as an S3 URL. A path library may have dropped one of its slashes.
pub fn is_s3(place: &Path) -> bool {
    place.as_os_str().as_encoded_bytes().starts_with(b"s3:/")
}

#[derive(Clone)]
pub(super) struct Address {
    pub bucket: String,
    /// With no slash at either end. Empty for the whole bucket.
    pub path: String,
}

impl Address {
    /// Its errors never repeat the URL, into which someone may have put a key.
    pub fn parse(url: &Path) -> Result<Self, Error> {
        let wrong = |cause: &str| {
            Error::new(format_args!(
                "an S3 URL {cause}. Write it as s3://bucket/prefix, and give the server and the \
                 keys in AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ))
        };
        let rest = url.to_str().and_then(|url| url.strip_prefix("s3://"));
        let rest = rest.ok_or_else(|| wrong("is text that begins with s3://"))?;
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain)
        {
            return Err(wrong("names a bucket, in letters, digits, '-', '_' and '.'"));
        }
        let path = path.trim_end_matches('/');
        if path.contains(|c: char| c == '?' || c.is_control()) {
            return Err(wrong("has no '?' and no control character"));
        }
        if !path.is_empty() && path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(wrong("has no empty part, and no '.' or '..'"));
        }
        Ok(Self { bucket: bucket.into(), path: path.into() })
    }

    /// The full key of a name under this address.
    pub fn key(&self, name: &str) -> String {
        if self.path.is_empty() { name.into() } else { format!("{}/{name}", self.path) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.path)
    }
}
