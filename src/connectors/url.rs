//! Telling a URL from a path, and reading its escapes.

/// The scheme, if the text begins as `scheme://` does.
pub(crate) fn scheme_of(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once("://")?;
    let plain = scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    // One letter is a Windows drive.
    (plain && scheme.len() > 1).then_some(scheme)
}

/// Whether this was meant as a URL, and is none. Taken as a path, it would show its password.
pub(crate) fn is_garbled_url(text: &str) -> bool {
    let schemes = ["kafka:", "postgres:", "postgresql:", "http:", "https:", "s3:"];
    scheme_of(text).is_none()
        && (text.contains("://") || schemes.iter().any(|scheme| text.starts_with(scheme)))
}

/// Undoes percent escapes. `None` if one is wrong, or the result is not UTF-8.
#[cfg(any(feature = "kafka", feature = "postgres", feature = "sqlite"))]
pub(crate) fn unescape(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
