//! From `main` to an exit status.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{Arg, ArgAction, Command};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::flags;
use super::progress::{say, with_progress};
use crate::error::exit_status;
use crate::watch::log;
use crate::{Job, Outcome, Result, Settings, Summary};

/// Runs a job as the whole program, with the standard flags. Return the result from `main`.
///
/// SIGINT and SIGTERM pause the job, and a second one ends it at once. The exit status is 1 if the
/// job fails, and 2 if its flags or steps are wrong. `describe` is called once on each worker.
pub fn main(describe: impl Fn(&Job) -> Result<()> + Send + Sync + 'static) -> ExitCode {
    Program::new("A Forebay job").main(describe)
}

/// A job's command line, for a job that has a description, flags or sample input of its own.
#[must_use]
pub struct Program {
    about: &'static str,
    flags: Vec<Arg>,
    sample: Option<(&'static str, &'static [u8])>,
}

impl Program {
    /// A program that `--help` describes with `about`.
    pub fn new(about: &'static str) -> Self {
        Self { about, flags: Vec::new(), sample: None }
    }

    /// Adds the flag `--name`, for [`Job::switch`].
    pub fn switch(mut self, name: &'static str, help: &'static str) -> Self {
        self.flags.push(Arg::new(name).long(name).help(help).action(ArgAction::SetTrue));
        self
    }

    /// Adds the flag `--name VALUE`, for [`Job::option`].
    pub fn option(mut self, name: &'static str, value: &'static str, help: &'static str) -> Self {
        self.flags.push(with_value(name, value, help));
        self
    }

    /// Adds the flag `--name VALUE`, without which the program does not start, for
    /// [`Job::required_option`].
    pub fn required_option(
        mut self,
        name: &'static str,
        value: &'static str,
        help: &'static str,
    ) -> Self {
        self.flags.push(with_value(name, value, help).required(true));
        self
    }

    /// What [`Job::input`] reads when there is no `--input`. Its format follows `name`.
    pub fn sample_input(self, name: &'static str, bytes: &'static [u8]) -> Self {
        Self { sample: Some((name, bytes)), ..self }
    }

    /// Runs the job as [`main`] does.
    pub fn main(self, describe: impl Fn(&Job) -> Result<()> + Send + Sync + 'static) -> ExitCode {
        let settings = self.settings();
        let json_log = settings.json_log;
        let Err(error) = run_as_program(settings, describe) else { return ExitCode::SUCCESS };
        match json_log {
            true => log::error(&error, None),
            false => say(format_args!("error: {error}")),
        }
        ExitCode::from(exit_status(&error))
    }

    fn settings(&self) -> Settings {
        // A job's own flag wins over a standard one, so that adding a standard flag breaks no job.
        let taken = |flag: &Arg| self.flags.iter().any(|own| own.get_id() == flag.get_id());
        let standard = flags::standard().map(|flag| {
            if taken(&flag) {
                let long = format!("forebay-{}", flag.get_id());
                flag.long(long)
            } else {
                flag
            }
        });
        let own = self.flags.iter().map(|flag| flag.clone().id(own_id(flag)));
        let matches = Command::new("job")
            .about(self.about)
            .args_override_self(true)
            .args(own)
            .args(standard)
            .try_get_matches()
            .unwrap_or_else(|error| flags::with_input_tip(error).exit());
        let mut settings = Settings { sample: self.sample, ..flags::settings(&matches) };
        for flag in &self.flags {
            let (name, id) = (flag.get_id().to_string(), own_id(flag));
            if flag.get_action().takes_values() {
                settings.flags.extend(
                    matches.get_one::<String>(&id).map(|value| (name, Some(value.clone()))),
                );
            } else if matches.get_flag(&id) {
                settings.flags.insert(name, None);
            }
        }
        settings
    }
}

/// Runs a job that is the whole program, so that SIGINT and SIGTERM pause it.
pub fn run_as_program(
    settings: Settings,
    describe: impl Fn(&Job) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    if settings.json_log {
        log::panics();
    }
    // Not the pause flag: another process may have asked for the pause before the first signal here.
    let was_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // In this order, the first signal only sets the flag that lets the second one end the process.
        signal_hook::flag::register_conditional_default(signal, was_signalled.clone())?;
        signal_hook::flag::register(signal, was_signalled.clone())?;
        signal_hook::flag::register(signal, settings.control.pause_flag())?;
    }
    announced(settings, |settings| crate::run(settings, describe)).map(drop)
}

/// Runs a job with its notices, its progress and its summary on standard error.
pub fn announced(
    settings: Settings,
    run: impl FnOnce(Settings) -> Result<Summary>,
) -> Result<Summary> {
    if settings.json_log {
        log::start(&settings);
        settings.control.on_notice(log::notice);
        return run(settings).inspect(log::summary);
    }
    let (control, resumable) = (settings.control.clone(), settings.state.is_some());
    let summary = with_progress(&control, settings.prints(), || run(settings))?;
    say(&summary);
    if !resumable {
        say("This run had no --state, so it used a temporary folder and cannot resume.");
    } else if summary.outcome() == Outcome::Paused {
        say("Run it again with the same --state to go on.");
    }
    Ok(summary)
}

fn with_value(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Set)
}

fn own_id(flag: &Arg) -> String {
    format!("own {}", flag.get_id())
}
