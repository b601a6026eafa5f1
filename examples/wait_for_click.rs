//! Was the advert that a request returned shown, and was it clicked?
//!
//! `--input` has the hits, as `{hit, time, payload}`. `--actions` has what users then did, as
//! `{hit, time, action}`, where the action is `show` or `click`. A hit's window opens with its first
//! event of either kind. A timer closes it, joins what has come, and clears the state.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use forebay::join::Side;
use forebay::{Context, Files, Handler, Program, Result, Time, Timer, ValueState, seconds};
use serde::{Deserialize, Serialize};

const WAIT: Duration = seconds(60);

#[derive(Clone, Serialize, Deserialize)]
struct Hit {
    hit: String,
    time: Time,
    payload: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Action {
    hit: String,
    time: Time,
    action: Kind,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Show,
    Click,
}

/// The first of each kind of event in the window.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Seen {
    payload: Option<String>,
    shown: Option<Time>,
    clicked: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Joined {
    hit: String,
    payload: String,
    shown: Time,
    clicked: Option<Time>,
}

struct WaitForClick;

impl Handler<String, Side<Hit, Action>> for WaitForClick {
    type State = ValueState<Seen>;
    type Output = Joined;

    fn on_event(
        &mut self,
        event: Side<Hit, Action>,
        seen: &mut Self::State,
        ctx: &mut Context<String, Joined>,
    ) -> Result<()> {
        if seen.is_empty() {
            ctx.set_timer(ctx.time() + WAIT);
        }
        let Seen { payload, shown, clicked } = seen.or_default();
        match event {
            Side::Left(hit) => *payload = payload.take().or(Some(hit.payload)),
            Side::Right(Action { action: Kind::Show, time, .. }) => *shown = shown.or(Some(time)),
            Side::Right(Action { action: Kind::Click, time, .. }) => {
                *clicked = clicked.or(Some(time))
            }
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        seen: &mut Self::State,
        ctx: &mut Context<String, Joined>,
    ) -> Result<()> {
        if let Some(Seen { payload: Some(payload), shown: Some(shown), clicked }) = seen.take() {
            let hit = ctx.key().clone();
            ctx.emit(Joined { hit, payload, shown, clicked });
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    let program = Program::new("Joins each hit with its show, and waits a minute for a click")
        .required_option("actions", "PATH", "The shows and clicks");
    program.main(|job| {
        let path: PathBuf = job.required_option("actions")?;
        let actions = job
            .read::<Action>("actions", Files::new(path))
            .event_time(|action| action.time, seconds(5))
            .key_by(|action| action.hit.clone());
        job.read::<Hit>("hits", job.input())
            .event_time(|hit| hit.time, seconds(5))
            .key_by(|hit| hit.hit.clone())
            .connect("both", actions)
            .in_time_order()
            .process("join", WaitForClick)
            .write("results", job.output());
        Ok(())
    })
}
