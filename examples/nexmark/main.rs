//! The Nexmark queries, on the events of an auction site. See `docs/nexmark.md`.

mod events;
mod joins;
mod rankings;
mod reports;
mod selections;
mod windows;
mod winners;

use std::process::ExitCode;

use events::Event;
use forebay::{Error, Program, seconds};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let program = Program::new("Runs a Nexmark query on people, auctions and bids");
    program.required_option("query", "N", "0 to 5, 7, 8, 9, 11, 15 or 17 to 20").main(|job| {
        let events = job.read::<Event>("events", job.input()).event_time(Event::time, seconds(4));
        let output = job.output();
        match job.required_option::<u32>("query")? {
            0 => selections::q0(events).write("results", output),
            1 => selections::q1(events).write("results", output),
            2 => selections::q2(events).write("results", output),
            3 => joins::q3(events).write("results", output),
            4 => winners::q4(events).write("results", output),
            5 => windows::q5(events)?.write("results", output),
            7 => windows::q7(events)?.write("results", output),
            8 => windows::q8(events)?.write("results", output),
            9 => winners::q9(events).write("results", output),
            11 => windows::q11(events)?.write("results", output),
            15 => reports::q15(events).write("results", output),
            17 => reports::q17(events).write("results", output),
            18 => rankings::q18(events).write("results", output),
            19 => rankings::q19(events).write("results", output),
            20 => joins::q20(events).write("results", output),
            _ => return Err(Error::usage("pass --query with 0 to 5, 7, 8, 9, 11, 15 or 17 to 20")),
        }
        Ok(())
    })
}
