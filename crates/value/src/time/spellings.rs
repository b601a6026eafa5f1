//! Dates as people and spreadsheets write them. A spelling with two meanings is refused.

use jiff::civil::{Date, DateTime, Time as Clock};

use super::rfc3339::fraction_micros;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// RFC 2822's zone names, in hours. Elsewhere they have other meanings: CST is also China.
const MAIL_ZONES: [(&str, i32); 8] = [
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

/// A local time, and its offset in seconds if the text gives one.
pub(super) fn parse(text: &str) -> Option<(DateTime, Option<i32>)> {
    let mut text = Cursor(text);
    let weekday = text.attempt(|text| text.name(&WEEKDAYS));
    text.skip(", ");
    let day_first = text.0.starts_with(|c: char| c.is_ascii_digit());
    let date = text.date()?;
    if weekday.is_some_and(|day| day != date.weekday().to_monday_one_offset()) {
        return None;
    }
    text.skip(",:_ \u{a0}");
    if text.0.is_empty() {
        return Some((date.into(), None));
    }
    text.eat_any(&["T", "at "]);
    let clock = text.clock()?;
    let offset = match text.0 {
        "" => None,
        _ => Some(text.offset(weekday.is_some() && day_first)?),
    };
    Some((date.to_datetime(clock), offset))
}

/// The seconds in a whole text such as `+01:00`, `-0530` or `UTC+2`.
pub(super) fn parse_offset(text: &str) -> Option<i32> {
    Cursor(text).offset(false)
}

/// For a date such as `03/04/2026`, the formats that could have produced it.
pub(super) fn day_month_formats(text: &str) -> Option<Vec<String>> {
    let mut text = Cursor(text);
    let first = text.number(1, 2)?;
    let gap = text.eat_any(&["/", "-", "."])?;
    let second = text.number(1, 2)?;
    text.eat_any(&[gap])?;
    let year = match text.digits().len() {
        2 => "%y",
        4 if gap != "." => "%Y",
        _ => return None,
    };
    let half_day = text.0.to_ascii_uppercase().ends_with('M');
    let clock = match (text.0.matches(':').count(), half_day) {
        (0, _) => "",
        (1, false) => " %H:%M",
        (1, true) => " %I:%M %p",
        (_, false) if text.0.contains('.') => " %H:%M:%S%.f",
        (_, false) => " %H:%M:%S",
        (_, true) => " %I:%M:%S %p",
    };
    let comma = if text.0.starts_with(',') { "," } else { "" };
    let orders = [(second, "%d", "%m"), (first, "%m", "%d")];
    let formats: Vec<_> = orders
        .into_iter()
        .filter(|(month, ..)| (1..=12).contains(month))
        .map(|(_, a, b)| format!("{a}{gap}{b}{gap}{year}{comma}{clock}"))
        .collect();
    (!formats.is_empty()).then_some(formats)
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// Runs `read`, and steps back if it fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn skip(&mut self, characters: &str) {
        self.take_while(|c| characters.contains(c));
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_digit())
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i16> {
        let digits = self.digits();
        (fewest..=most).contains(&digits.len()).then(|| digits.parse().ok())?
    }

    fn eat_any(&mut self, options: &[&'static str]) -> Option<&'static str> {
        let found = options.iter().find(|option| {
            let start = self.0.get(..option.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(option))
        })?;
        self.0 = &self.0[found.len()..];
        Some(found)
    }

    /// The position, from 1, of the name that the next word spells or abbreviates.
    fn name(&mut self, names: &[&str]) -> Option<i8> {
        let word = self.take_while(|c| c.is_ascii_alphabetic());
        let index = names.iter().position(|name| {
            let start = name.get(..word.len());
            word.len() >= 3 && start.is_some_and(|start| start.eq_ignore_ascii_case(word))
        })?;
        self.eat_any(&["."]);
        Some(index as i8 + 1)
    }

    fn date(&mut self) -> Option<Date> {
        let layouts = [Self::year_first, Self::day_first, Self::month_first, Self::compact];
        let (year, month, day) = layouts.into_iter().find_map(|layout| self.attempt(layout))?;
        Date::new(year, month, day as i8).ok()
    }

    fn year_first(&mut self) -> Option<(i16, i8, i16)> {
        let year = self.number(4, 4)?;
        let gap = self.eat_any(&["-", "/", ".", " "])?;
        let named = self.attempt(|text| text.name(&MONTHS));
        let month = named.or_else(|| Some(self.number(1, 2)? as i8))?;
        self.eat_any(&[gap])?;
        Some((year, month, self.number(1, 2)?))
    }

    fn day_first(&mut self) -> Option<(i16, i8, i16)> {
        let day = self.day()?;
        let dotted = self.attempt(|text| {
            text.eat_any(&[". ", "."])?;
            let month = text.number(1, 2)?;
            text.eat_any(&[". ", "."]).map(|_| month as i8)
        });
        let month = dotted.or_else(|| {
            self.skip(" -/.");
            self.name(&MONTHS)
        })?;
        self.skip(" -/,");
        Some((self.number(4, 4)?, month, day))
    }

    fn month_first(&mut self) -> Option<(i16, i8, i16)> {
        let month = self.name(&MONTHS)?;
        self.skip(" -/");
        let day = self.day()?;
        self.skip(" -/,");
        Some((self.number(4, 4)?, month, day))
    }

    fn compact(&mut self) -> Option<(i16, i8, i16)> {
        let digits = self.digits();
        let date: i32 = (digits.len() == 8).then(|| digits.parse().ok())??;
        Some(((date / 10_000) as i16, (date / 100 % 100) as i8, (date % 100) as i16))
    }

    fn day(&mut self) -> Option<i16> {
        let day = self.number(1, 2)?;
        self.eat_any(&["st", "nd", "rd", "th"]);
        Some(day)
    }

    fn clock(&mut self) -> Option<Clock> {
        let (mut hour, minute, second) = self.clock_fields()?;
        let mut micros = 0;
        if second.is_some() && self.eat_any(&[".", ","]).is_some() {
            let digits = Some(self.digits()).filter(|digits| !digits.is_empty())?;
            micros = fraction_micros(digits.as_bytes()) as i32;
        }
        self.skip(" \u{a0}\u{202f}");
        match self.eat_any(&["am", "a.m.", "pm", "p.m."]) {
            Some(_) if !(1..=12).contains(&hour) => return None,
            Some(half) => hour = hour % 12 + if half.starts_with('p') { 12 } else { 0 },
            None if minute.is_none() => return None,
            None => {}
        }
        self.skip(" ");
        // Unix time has no leap second, so one reads as the second before it.
        let second = second.map_or(0, |second| if second == 60 { 59 } else { second });
        Clock::new(hour as i8, minute.unwrap_or(0) as i8, second as i8, micros * 1_000).ok()
    }

    /// `15`, `15:04`, `15:04:05`, `1504` or `150405`.
    fn clock_fields(&mut self) -> Option<(i16, Option<i16>, Option<i16>)> {
        let digits = self.digits();
        let pair = |at: usize| digits.get(at..at + 2)?.parse().ok();
        match digits.len() {
            1 | 2 => {
                let mut next = || {
                    self.attempt(|text| {
                        text.eat_any(&[":"])?;
                        text.number(2, 2)
                    })
                };
                Some((digits.parse().ok()?, next(), next()))
            }
            4 | 6 => Some((pair(0)?, pair(2), pair(4))),
            _ => None,
        }
    }

    /// An offset that ends the text.
    fn offset(&mut self, in_mail: bool) -> Option<i32> {
        let mail_zone = MAIL_ZONES.iter().find(|(name, _)| in_mail && *name == self.0);
        if let Some((_, hours)) = mail_zone {
            return Some(hours * 3_600);
        }
        if self.eat_any(&["Z", "UTC", "GMT", "UT"]).is_some() && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.eat_any(&["+", "-", "\u{2212}"])? == "+" { 1 } else { -1 };
        let (hours, minutes, seconds) = self.clock_fields()?;
        let [hours, minutes, seconds] =
            [Some(hours), minutes, seconds].map(|field| i32::from(field.unwrap_or(0)));
        // A zone's name may follow its offset, and adds nothing to it.
        let name = self.0.trim_start();
        let bracketed = name.starts_with(['(', '[']) && name.ends_with([')', ']']);
        let abbreviated = name.len() > 2 && name.bytes().all(|b| b.is_ascii_uppercase());
        let valid = hours < 24 && minutes < 60 && seconds < 60;
        (valid && (name.is_empty() || bracketed || abbreviated))
            .then_some(sign * (hours * 3_600 + minutes * 60 + seconds))
    }
}
