//! What a file's name hints at. Names say where to look; only content says what a file is.

const COMPRESSED: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

/// Splits a relative name after its last slash.
pub(super) fn split_folder(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('/').map_or(0, |slash| slash + 1))
}

/// `app.log.1` for `app.log.1.gz`.
pub(super) fn uncompressed(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, suffix))
            if COMPRESSED.iter().any(|known| known.eq_ignore_ascii_case(suffix)) =>
        {
            stem
        }
        _ => name,
    }
}

/// `app.log` for `app.log.1.gz`, `app.log-20260301` and `app.log.2026-03-01`.
pub(super) fn unrotated(name: &str) -> &str {
    let name = uncompressed(name);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
    match name[stem.len()..].find(['.', '-', '_']) {
        Some(separator) => &name[..stem.len() + separator],
        None => name,
    }
}

/// The name without its folder, its numbers or its compression, which rotation leaves alone:
/// `app.log` for `old/app.log.2.gz` and for `app-2026-03-01.log`.
pub(super) fn family(name: &str) -> String {
    let name = unrotated(split_folder(name).1);
    match name.rsplit_once('.') {
        Some((stem, extension)) => format!("{}.{extension}", unrotated(stem)),
        None => name.into(),
    }
}

/// The extension that tells the format, in lower case.
pub(crate) fn extension(name: &str) -> String {
    let name = unrotated(split_folder(name).1);
    name.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase()
}

/// The files that rotation or compression could be copying to this name.
pub(super) fn possible_originals(name: &str) -> Vec<String> {
    let (folder, file) = split_folder(name);
    let parent = split_folder(folder.trim_end_matches('/')).0;
    let mut originals = vec![uncompressed(name).to_owned()];
    originals.extend(COMPRESSED.map(|suffix| format!("{name}.{suffix}")));
    if unrotated(file) != file {
        originals.extend([folder, parent].map(|folder| format!("{folder}{}", unrotated(file))));
    }
    originals.retain(|original| original != name);
    originals.dedup();
    originals
}

/// Editors and `sed -i` leave the old content under these names.
pub(super) fn is_backup(name: &str) -> bool {
    name.ends_with('~') || name.ends_with(".bak") || split_folder(name).1.starts_with("~$")
}
