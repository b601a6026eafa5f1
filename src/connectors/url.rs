//! Telling a URL from a path.

/// The scheme, if the text begins as `scheme://` does.
pub(crate) fn scheme_of(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once("://")?;
    let plain = scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    // One letter is a Windows drive.
    (plain && scheme.len() > 1).then_some(scheme)
}

/// Whether this was meant as a URL, and is none. Taken as a path, it would show its password.
pub(crate) fn is_garbled_url(text: &str) -> bool {
    let schemes = ["kafka:", "postgres:", "postgresql:", "http:", "https:"];
    scheme_of(text).is_none()
        && (text.contains("://") || schemes.iter().any(|scheme| text.starts_with(scheme)))
}
