//! Users' text, cut to a length that can be shown.

/// At most `most` characters of a text, the last of which is `…` if there were more.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}
