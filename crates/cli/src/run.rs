//! `forebay run`: a spec as a job.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Arg, ArgMatches, Command, value_parser};
use forebay::host::{
    is_s3, must_agree, run_as_program, standard_flags, standard_settings, with_least_portion,
};
use forebay::{AtEnd, Result, parse_duration};

use crate::graph;
use crate::spec::{self, Document, Overrides, Pipeline};

const MAPPING: &str = "mapping.yson";
/// A request costs much the same up to about this size, so smaller rounds would only be slower.
const LEAST_PORTION: usize = 64;

pub fn command() -> Command {
    let path = || value_parser!(PathBuf);
    Command::new("run")
        .about("Run a YTsaurus Flow pipeline, with its handlers in a companion program")
        .args_override_self(true)
        .arg(
            Arg::new("spec")
                .value_name("SPEC")
                .required(true)
                .value_parser(path())
                .help("The pipeline's spec, such as pipeline.yson"),
        )
        .arg(
            Arg::new("companion")
                .value_name("COMMAND")
                .last(true)
                .num_args(1..)
                .value_parser(value_parser!(OsString))
                .help("The companion program, in place of the spec's entrypoint"),
        )
        .arg(
            Arg::new("mapping").long("mapping").value_name("FILE").value_parser(path()).help(
                "Where the spec's queues and tables are [default: mapping.yson beside the spec]",
            ),
        )
        .args(standard_flags())
        .arg(
            Arg::new("companion-timeout")
                .long("companion-timeout")
                .value_name("TIME")
                .value_parser(timeout)
                .help("How long the companion may take to start, or over a batch [default: 60s]")
                .help_heading("Companions"),
        )
}

fn timeout(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text).map_err(|error| error.to_string())?;
    if duration.is_zero() { Err("give a time above 0".into()) } else { Ok(duration) }
}

/// Flow's SDKs start their `--flow-bin` with `--config SPEC` and nothing else, so the other
/// arguments come from the environment.
pub fn from_launcher(arguments: &[OsString]) -> Option<Vec<OsString>> {
    let [program, flag, rest @ ..] = arguments else { return None };
    let flags = std::env::var("FOREBAY_FLAGS").unwrap_or_default();
    let flags = flags.split_whitespace().map(OsString::from);
    let start = [program.clone(), "run".into()].into_iter().chain(rest.iter().cloned());
    (flag == "--config").then(|| start.chain(flags).collect())
}

pub fn run(matches: &ArgMatches, is_launched: bool) -> Result<()> {
    let path = matches.get_one::<PathBuf>("spec").cloned().unwrap_or_default();
    let document = Document::read(&path)?;
    // A launcher passes a copy of the spec, in a temporary folder.
    let folder = path.parent().filter(|_| !is_launched).unwrap_or(Path::new(""));
    let mapping = match matches.get_one::<PathBuf>("mapping") {
        Some(named) => Document::read(named)?,
        None if folder.join(MAPPING).exists() => Document::read(&folder.join(MAPPING))?,
        None => Document::parse(&folder.join(MAPPING), b"{}")?,
    };
    let has_hosts = matches.contains_id("hosts");
    let state_on_s3 = matches.get_one::<PathBuf>("state").is_some_and(|state| is_s3(state));
    let overrides = Overrides {
        off_this_disk: has_hosts.then_some("--hosts").or(state_on_s3.then_some("--state on S3")),
        command: matches.get_many("companion").into_iter().flatten().cloned().collect(),
        timeout: matches.get_one("companion-timeout").copied(),
    };
    let pipeline: &'static Pipeline = spec::keep(spec::read(&document, &mapping, &overrides)?);
    let records = pipeline.sources().map(|source| source.stream);
    crate::rows::register(pipeline.streams.iter().copied().chain(records).collect());
    // Each machine would make an empty table of its own, and read that.
    if !has_hosts {
        graph::create_tables(pipeline)?;
    }

    let mut settings = with_least_portion(standard_settings(matches), LEAST_PORTION);
    settings = must_agree(settings, "their spec, or a Go job's own flags", document.essence());
    let arguments = format!("{:?}", overrides.command.get(1..));
    settings = must_agree(settings, "their companion's arguments", arguments);
    if pipeline.is_finite() && !matches.contains_id("at-end") {
        settings = settings.at_end(AtEnd::Finish);
    }
    run_as_program(settings, move |job| graph::describe(job, pipeline))
}
