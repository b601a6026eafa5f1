//! Numbers as people write them. A spelling with two meanings is refused.

use std::str::FromStr;

use super::problem::Problem;

const NAME_THE_MARK: &str =
    "Pass --decimal-mark '.' or --decimal-mark ',' to say which mark starts the decimals.";
const GROUP_SEPARATORS: [char; 7] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’'];
/// From this many digits on, a spreadsheet saves a whole number rounded, as `1.23457E+11`.
const ROUNDED_DIGITS: usize = 12;

/// What is known of a file's decimal mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
    /// Not stated, and nothing suggests a comma.
    LikelyPoint,
    /// Not stated, in a file with semicolons, which are usual where the mark is a comma.
    Either,
}

impl Mark {
    pub fn new(stated: Option<char>, delimiter: u8) -> Self {
        match stated {
            Some(',') => Self::Comma,
            Some(_) => Self::Point,
            None if delimiter == b';' => Self::Either,
            None => Self::LikelyPoint,
        }
    }

    #[inline]
    pub fn trusts_points(self) -> bool {
        matches!(self, Self::Point | Self::LikelyPoint)
    }
}

#[inline]
pub(super) fn float<F: FromStr + Into<f64> + Copy>(text: &str, mark: Mark) -> Result<F, Problem> {
    let finite = |text: &str| text.parse::<F>().ok().filter(|number| (*number).into().is_finite());
    if mark.trusts_points()
        && let Some(number) = finite(text)
    {
        return Ok(number);
    }
    finite(&plain(text, mark, "a number")?).ok_or_else(|| Problem::about(text, "is out of range"))
}

#[inline]
pub(super) fn integer<I: FromStr>(text: &str, mark: Mark) -> Result<I, Problem> {
    text.parse().or_else(|_| spelled_integer(text, mark))
}

#[cold]
fn spelled_integer<I: FromStr>(text: &str, mark: Mark) -> Result<I, Problem> {
    // Where a whole number is expected, 1.000 may well be a thousand.
    let plain =
        plain(text, if mark == Mark::LikelyPoint { Mark::Either } else { mark }, "a whole number")?;
    let out_of_range =
        || Problem::about(text, format_args!("is out of range for {}", std::any::type_name::<I>()));
    let (mantissa, exponent) = plain.split_once('e').unwrap_or((&plain, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent: i8 = exponent.parse().map_err(|_| out_of_range())?;
    let length = whole.len().saturating_add_signed(exponent.into());
    let mut digits = format!("{whole}{fraction}");
    if length > digits.len() && length >= ROUNDED_DIGITS {
        return Err(Problem::about(text, "is a rounded number, which has lost its last digits"));
    }
    if digits.bytes().skip(length).any(|digit| digit != b'0') {
        return Err(Problem::about(text, "is not a whole number"));
    }
    digits.push_str(&"0".repeat(length.saturating_sub(digits.len())));
    let digits = digits[..length].trim_start_matches('0');
    let number = if digits.is_empty() { "0".into() } else { format!("{sign}{digits}") };
    number.parse().map_err(|_| out_of_range())
}

/// Respells a number as `-1234.5e3`. `wanted` names it in a refusal.
pub(super) fn plain(text: &str, mark: Mark, wanted: &str) -> Result<String, Problem> {
    let trimmed = text.trim();
    if trimmed.is_empty() {
        return Err(Problem::new(format_args!("the cell is empty, but {wanted} is required")));
    }
    let not_a_number = || Problem::about(text, format_args!("is not {wanted}"));
    let (sign, unsigned) = match trimmed.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", trimmed.strip_prefix('+').unwrap_or(trimmed)),
    };
    let (body, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((body, power)) => {
            (body, format!("e{}", power.parse::<i32>().map_err(|_| not_a_number())?))
        }
        None => (unsigned, String::new()),
    };
    let digits = match (mark, ungroup(body, '.'), ungroup(body, ',')) {
        (_, None, None) => return Err(not_a_number()),
        (Mark::Point, Some(digits), _) | (Mark::Comma, _, Some(digits)) => digits,
        (Mark::Point | Mark::Comma, ..) => {
            return Err(Problem::about(
                text,
                "does not have the decimal mark that --decimal-mark names",
            ));
        }
        (_, Some(digits), None) | (Mark::Either, None, Some(digits)) => digits,
        (_, Some(point), Some(comma))
            if point == comma || !exponent.is_empty() && body.contains('.') =>
        {
            point
        }
        (Mark::LikelyPoint, Some(point), _) if !body.contains(',') => point,
        (_, Some(point), Some(comma)) => {
            let complaint = format_args!("could be {sign}{point} or {sign}{comma}");
            return Err(Problem::about(text, complaint).with_remedy(NAME_THE_MARK));
        }
        (Mark::LikelyPoint, None, Some(_)) => {
            return Err(Problem::about(text, "seems to have a decimal comma")
                .with_remedy("If it has, pass --decimal-mark ','."));
        }
    };
    Ok(format!("{sign}{digits}{exponent}"))
}

/// The digits of `body` if `mark` is its decimal mark, and any separators stand between thousands.
fn ungroup(body: &str, mark: char) -> Option<String> {
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    let mut digits = whole.to_owned();
    if let Some(separator) = whole.chars().find(|found| GROUP_SEPARATORS.contains(found)) {
        let mut groups = whole.split(separator);
        let leads = groups
            .next()
            .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
        if !leads || groups.any(|group| group.len() != 3) {
            return None;
        }
        digits = whole.replace(separator, "");
    }
    if !all_digits(&digits) || !all_digits(fraction) || digits.len() + fraction.len() == 0 {
        return None;
    }
    let zero = if digits.is_empty() { "0" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{zero}{digits}{point}{fraction}"))
}
