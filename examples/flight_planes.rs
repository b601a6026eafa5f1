//! Each flight, with its plane's maker, model and seats looked up in the table `planes`.

use std::process::ExitCode;

use forebay::sql::Database;
use forebay::{Program, minutes};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Flight {
    carrier: String,
    flight: u32,
    tailnum: Option<String>,
}

#[derive(Default, Deserialize)]
struct Plane {
    manufacturer: Option<String>,
    model: Option<String>,
    seats: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Departure {
    carrier: String,
    flight: u32,
    tailnum: Option<String>,
    manufacturer: Option<String>,
    model: Option<String>,
    seats: Option<u32>,
}

fn main() -> ExitCode {
    let program = Program::new("Gives each flight its plane's maker, model and seats")
        .required_option(
            "database",
            "PLACE",
            "A SQLite path or a PostgreSQL URL, with the table planes",
        );
    program.main(|job| {
        let database = Database::new(&job.required_option::<String>("database")?)?;
        job.read::<Flight>("flights", job.input())
            .key_by(|flight| flight.tailnum.clone())
            .joined_state::<Plane>("/planes", database.table("planes").key(["tailnum"]), minutes(5))
            .apply("join", |Flight { carrier, flight, tailnum }, (): &mut (), ctx| {
                let plane = ctx.joined_state("/planes")?.get()?;
                let Plane { manufacturer, model, seats } = plane.unwrap_or_default();
                ctx.emit(Departure { carrier, flight, tailnum, manufacturer, model, seats });
                Ok(())
            })
            .write("results", job.output());
        Ok(())
    })
}
