//! A count and a sum of `amount` for each user, kept in a table that other programs can query.
//!
//! Create the table first:
//!
//! ```sql
//! CREATE TABLE totals ("user" TEXT PRIMARY KEY, count BIGINT, sum BIGINT);
//! ```

mod events;

use std::process::ExitCode;

use forebay::sql::Database;
use forebay::{Context, Error, Program};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
struct Total {
    count: u64,
    sum: i64,
}

fn main() -> ExitCode {
    let program = Program::new("Counts each user's events and sums their amounts, in a table")
        .required_option(
            "database",
            "PLACE",
            "A SQLite path or a PostgreSQL URL, with the table totals",
        );
    program.main(|job| {
        let database = Database::new(&job.required_option::<String>("database")?)?;
        let _ = events::read(job)
            .key_by(|event| event.user.clone())
            .external_state::<Total>("/totals", database.table("totals").key(["user"]))
            .apply("totals", |event, (): &mut (), ctx: &mut Context<_, ()>| {
                let mut row = ctx.external_state("/totals")?;
                let Total { count, sum } = row.get()?.unwrap_or_default();
                let sum =
                    sum.checked_add(event.amount).ok_or_else(|| Error::new("the sum overflows"))?;
                row.set(&Total { count: count + 1, sum })
            });
        Ok(())
    })
}
