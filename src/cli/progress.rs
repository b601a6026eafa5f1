//! A progress bar on a terminal, and notices on standard error.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::Control;
use crate::summary::Grouped;

/// Prints a line for the user. A closed standard error is no reason to fail a job.
pub(super) fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Runs `job` under a bar, unless results are being printed to the same terminal.
pub(super) fn with_progress<T>(
    control: &Control,
    prints_results: bool,
    job: impl FnOnce() -> T,
) -> T {
    let shares_terminal = prints_results && std::io::IsTerminal::is_terminal(&std::io::stdout());
    let bar = if shares_terminal { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let for_notices = bar.clone();
    control.on_notice(move |notice| for_notices.suspend(|| say(format_args!("note: {notice}"))));
    if bar.is_hidden() {
        return job();
    }
    let (running, stopped) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout)
            {
                draw(&bar, control);
            }
            bar.finish_and_clear();
        });
        let _running = running;
        job()
    })
}

fn draw(bar: &ProgressBar, control: &Control) {
    let template = match control.bytes().filter(|(done, total)| done < total) {
        Some((done, total)) => {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
            "{wide_bar} {percent:>3}% {msg}, {eta} left"
        }
        None => "{spinner} {msg}, {elapsed}",
    };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    let pausing = if control.is_pausing() { ", pausing" } else { "" };
    bar.set_message(format!("{} records{pausing}", Grouped(control.records_read())));
    bar.tick();
}
