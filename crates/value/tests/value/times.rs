//! Times are read in every spelling that has one meaning, and in no other.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use forebay_value::*;
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::random;

fn read(format: Option<&str>, zone: Option<&str>, text: &str) -> String {
    match TimeReading::new(format, zone).and_then(|reading| reading.parse(text)) {
        Ok(time) => time.to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn rfc3339_agrees_with_jiff() {
    let rng = &mut Rng::with_seed(11);
    let range = Timestamp::MIN.as_microsecond() / 2..Timestamp::MAX.as_microsecond() / 2;
    for _ in 0..20_000 {
        let unit = 10i64.pow(rng.u32(..8));
        let micros = rng.i64(range.clone()) / unit * unit;
        let (time, oracle) =
            (Time::from_micros(micros), Timestamp::from_microsecond(micros).unwrap());
        assert_eq!(time.to_string(), oracle.to_string());
        let offset = Offset::from_seconds(rng.i32(-1_439..1_440) * 60).unwrap();
        assert_eq!(oracle.display_with_offset(offset).to_string().parse(), Ok(time));
    }
}

#[test]
fn times_that_share_a_minute_agree_with_jiff() {
    let rng = &mut Rng::with_seed(13);
    for start in [-62_167_219_300i64, -100, 1_772_323_100, 951_782_300] {
        for step in 0..3_000 {
            let unit = 10i64.pow(rng.u32(..7));
            let micros = (start * 1_000_000 + step * 70_000 + rng.i64(0..3_000_000)) / unit * unit;
            let (time, oracle) =
                (Time::from_micros(micros), Timestamp::from_microsecond(micros).unwrap());
            assert_eq!(time.to_string(), oracle.to_string());
            assert_eq!(format!("{oracle:.6}").parse(), Ok(time));
            assert_eq!(oracle.to_string().parse(), Ok(time));
            let elsewhere = oracle.to_string().replace('Z', "-01:30");
            assert_eq!(elsewhere.parse(), Ok(time + minutes(90)));
        }
    }
    for ending in [":61Z", ":0Z", ":05.Z", ":05.1x3Z", ":05.123", "x05Z", ":05+24:00"] {
        assert!("2026-03-04T15:04:05Z".parse::<Time>().is_ok());
        let text = format!("2026-03-04T15:04{ending}");
        assert_eq!(text.parse::<Time>().is_ok(), ending == ":05.123", "{text}");
    }
}

#[test]
fn dates_exist_when_jiff_says_so() {
    for year in [1900, 2000, 2024, 2026] {
        for (month, day) in (0..14).flat_map(|month| (0..33).map(move |day| (month, day))) {
            let text = format!("{year}-{month:02}-{day:02}T00:00:00Z");
            assert_eq!(text.parse::<Time>().is_ok(), text.parse::<Timestamp>().is_ok(), "{text}");
        }
    }
}

#[test]
fn every_time_round_trips_through_json() {
    let rng = &mut Rng::with_seed(12);
    for time in (0..5_000).map(|_| random::time(rng)).chain([Time::MIN, Time::MAX]) {
        let json = serde_json::to_string(&time).unwrap();
        assert_eq!(serde_json::from_str::<Time>(&json).unwrap(), time);
    }
}

#[test]
fn usual_spellings_are_read() {
    let afternoon = [
        "2026-03-04 15:04",
        " 2026-03-04t15:04:00z ",
        "2026-03-04T16:04:00+0100",
        "2026-03-04 16:04:00+01",
        "2026-03-04 15:04:00 UTC",
        "2026-03-04 15:04:00 +0000 UTC",
        "2026-03-04T15:04:00,000000999Z",
        "2026-03-04T16:04+01:00[Europe/Berlin]",
        "2026/3/4 15:04",
        "20260304T150400Z",
        "4 Mar 2026 15:04",
        "Mar 4, 2026 3:04 PM",
        "March 4th, 2026 at 3:04\u{202f}pm",
        "04.03.2026 15:04:00",
        "04-MAR-2026 15:04",
        "Wed, 04 Mar 2026 15:04:00 GMT",
        "Wed, 4 Mar 2026 10:04:00 EST",
        "04/Mar/2026:08:04:00 -0700",
        "Wed Mar 04 2026 16:04:00 GMT+0100 (CET)",
        "1772636640000",
    ];
    for text in afternoon {
        assert_eq!(read(None, None, text), "2026-03-04T15:04:00Z", "{text}");
    }
    for text in ["2026-03-04", "2026/03/04", "4 March 2026", "4.3.2026", "Mar 4, 2026 12:00 AM"] {
        assert_eq!(read(None, None, text), "2026-03-04T00:00:00Z", "{text}");
    }
}

#[test]
fn doubtful_text_is_refused_with_the_way_out() {
    let cases = [
        ("03/04/2026", "--time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'"),
        ("25/04/2026 10:30", "Pass --time-format '%d/%m/%Y %H:%M'"),
        ("4/25/26 3:04 PM", "Pass --time-format '%m/%d/%y %I:%M %p'"),
        ("20260304", "--time-format '%Y%m%d'"),
        ("20260304150405", "--time-format '%Y%m%d%H%M%S'"),
        ("46085", "spreadsheet"),
        ("46085.63", "spreadsheet"),
        ("1772636640000000000", "out of range"),
        ("2026-02-30", "not a valid time"),
        ("2026-03-04 15:04 CST", "not a valid time"),
        ("Thu, 04 Mar 2026 15:04:00 GMT", "not a valid time"),
        ("", "not a valid time"),
    ];
    for (text, advice) in cases {
        let message = read(None, None, text);
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn a_format_settles_the_meaning() {
    let cases = [
        ("%d/%m/%Y", "03/04/2026", "2026-04-03T00:00:00Z"),
        ("%m/%d/%y %I:%M %p", "4/25/26 3:04 PM", "2026-04-25T15:04:00Z"),
        ("%Y%m%d%H%M%S", "20260304150405", "2026-03-04T15:04:05Z"),
        ("%F %R %z", "2026-03-04 01:00 +0100", "2026-03-04T00:00:00Z"),
        ("%d/%m/%Y", "2026-03-04T00:00:00Z", "2026-03-04T00:00:00Z"),
        ("%s", "60", "1970-01-01T00:01:00Z"),
        ("unix-s", "-1.25", "1969-12-31T23:59:58.75Z"),
        ("unix-ms", "46085", "1970-01-01T00:00:46.085Z"),
        ("unix-us", "7", "1970-01-01T00:00:00.000007Z"),
    ];
    for (format, text, expected) in cases {
        assert_eq!(read(Some(format), None, text), expected);
    }
    assert!(read(Some("DD/MM/YYYY"), None, "").contains("not a time format"));
    assert!(read(Some("%d/%m/%Y"), None, "04/25/2026").contains("does not fit"));
}

#[test]
fn local_times_are_placed_in_the_zone_unless_the_clocks_changed() {
    let berlin = |text| read(None, Some("Europe/Berlin"), text);
    assert_eq!(berlin("2026-07-01T12:00:00"), "2026-07-01T10:00:00Z");
    assert_eq!(berlin("2026-07-01T12:00:00Z"), "2026-07-01T12:00:00Z");
    assert!(berlin("2026-03-29 02:30").contains("never happened"));
    assert!(berlin("2026-10-25 02:30").contains("happened twice"));
    assert_eq!(read(Some("%d/%m/%Y"), Some("-05:30"), "01/07/2026"), "2026-07-01T05:30:00Z");
    assert!(read(None, Some("Mars/Olympus"), "").contains("not a time zone"));
}

#[test]
fn a_reading_applies_only_within_its_scope() {
    let json = |text| serde_json::from_str::<Time>(text).unwrap();
    let seconds = TimeReading::new(Some("unix-s"), None).unwrap();
    seconds.scope(|| {
        assert_eq!(TimeReading::default().scope(|| json("5")), Time::from_millis(5));
        assert_eq!([json("5"), json("\"5\""), json("5.0")], [Time::from_secs(5); 3]);
        assert_eq!(json("1772636640.123"), Time::from_millis(1_772_636_640_123));
    });
    assert_eq!([json("-5"), json("\"-5\"")], [Time::from_millis(-5); 2]);
}

#[test]
fn csv_cells_are_read_as_text() {
    let cell = |text: &str| csv::StringRecord::from(vec![text]).deserialize::<Time>(None);
    assert_eq!(cell("1000").unwrap(), Time::from_secs(1));
    assert!(cell("20260304").is_err());
}

#[test]
fn arithmetic_saturates() {
    assert_eq!(Time::MAX + ticks(1), Time::MAX);
    assert_eq!(Time::EPOCH - days(u64::MAX), Time::MIN);
    assert_eq!(Time::MIN + Time::MAX.since(Time::MIN), Time::MAX);
    assert_eq!(Time::MIN.since(Time::EPOCH), Duration::ZERO);
    assert_eq!(Time::from_secs(i64::MAX), Time::MAX);
    assert_eq!(Time::from_micros(-1).millis(), -1);
    assert_eq!(Time::from(SystemTime::UNIX_EPOCH - Duration::from_nanos(1)).micros(), -1);
}

#[test]
fn durations_are_read_and_written() {
    for (text, expected) in
        [("0", ticks(0)), ("1.5h", minutes(90)), ("1h 30m", minutes(90)), ("250ms", millis(250))]
    {
        assert_eq!(parse_duration(text), Ok(expected));
    }
    for text in ["", "5", "-1s", "1w", "s", "1.2.3s", "1h30", "999999999999999999999d"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
    assert_eq!([hours(48), seconds(90)].map(format_duration), ["2d", "90s"]);
    let rng = &mut Rng::with_seed(13);
    for duration in (0..1_000).map(|_| Duration::from_nanos(rng.u64(..))).chain([Duration::MAX]) {
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }
}
