//! Events as JSON Lines. The same flags always give the same bytes.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

/// 2025-01-01T00:00:00Z.
const START_MILLIS: i64 = 1_735_689_600_000;
/// Inside the jobs' delay of 5 seconds, so no event is late however the file is split.
const DISORDER_MILLIS: i64 = 2_000;

pub fn run(mut args: pico_args::Arguments) -> Result<()> {
    let events: i64 = args.value_from_str("--events")?;
    let users: u32 = args.value_from_str("--users")?;
    let per_second: i64 = args.value_from_str("--per-second")?;
    let mut random = fastrand::Rng::with_seed(args.value_from_str("--seed")?);
    let distinct = args.contains("--distinct");
    let path: PathBuf = args.free_from_str()?;
    ensure!(users > 0 && per_second > 0, "--users and --per-second must be 1 or more");
    ensure!(
        !distinct || i64::from(users) <= events,
        "{events} events cannot hold {users} distinct users: raise --events or lower --users"
    );

    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    let mut out = BufWriter::with_capacity(1 << 20, file);
    let mut seen = 0;
    for id in 0..events {
        let user = if !distinct {
            random.u32(..users)
        } else if seen == 0 || random.i64(0..events - id) < i64::from(users - seen) {
            // These odds spread first visits evenly, and end with exactly `users` of them.
            seen += 1;
            seen - 1
        } else {
            random.u32(..seen)
        };
        let millis = START_MILLIS + id * 1000 / per_second + random.i64(0..DISORDER_MILLIS);
        let time = Timestamp::from_millisecond(millis)?;
        let user = scatter(user);
        write!(out, r#"{{"id":{id},"time":"{time:.3}","user":"user-{user:08x}""#)?;
        if random.u8(..10) > 0 {
            write!(out, r#","item":"item-{}""#, random.u32(..10_000))?;
        }
        writeln!(out, r#","amount":{}}}"#, random.u32(1..=1000))?;
    }
    // Write-back must not run beside the first contender.
    Ok(out.into_inner()?.sync_all()?)
}

/// One-to-one, so users stay distinct, but their order tells a sorted store nothing.
fn scatter(user: u32) -> u32 {
    let user = (user ^ (user >> 16)).wrapping_mul(0x85eb_ca6b);
    let user = (user ^ (user >> 13)).wrapping_mul(0xc2b2_ae35);
    user ^ (user >> 16)
}
