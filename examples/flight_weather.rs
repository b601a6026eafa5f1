//! Each flight, with the latest temperature measured at its airport in the three hours before.

use std::path::PathBuf;
use std::process::ExitCode;

use forebay::{Files, Program, Time, hours, minutes};
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Serialize, Deserialize)]
struct Flight {
    carrier: String,
    flight: u32,
    origin: String,
    time_hour: Time,
    minute: u32,
}

impl Flight {
    fn time(&self) -> Time {
        self.time_hour + minutes(self.minute.into())
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Observation {
    origin: String,
    time_hour: Time,
    temp: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Departure {
    carrier: String,
    flight: u32,
    origin: String,
    time: Time,
    temp: Option<f64>,
}

fn main() -> ExitCode {
    let program = Program::new("Gives each flight the latest temperature at its airport")
        .required_option("weather", "FILE", "Observations, with origin, time_hour and temp");
    program.main(|job| {
        let path: PathBuf = job.required_option("weather")?;
        let weather = job
            .read::<Observation>("weather", Files::new(path))
            .event_time(|observation| observation.time_hour, hours(24))
            .key_by(|observation| observation.origin.clone());
        job.read::<Flight>("flights", job.input())
            .event_time(Flight::time, hours(24))
            .key_by(|flight| flight.origin.clone())
            .as_of_join("join", weather, hours(3))
            .map("departures", |(flight, observation)| Departure {
                time: flight.time(),
                carrier: flight.carrier,
                flight: flight.flight,
                origin: flight.origin,
                temp: observation.and_then(|observation| observation.temp),
            })
            .write("results", job.output());
        Ok(())
    })
}
