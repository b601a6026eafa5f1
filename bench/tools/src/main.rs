//! The two chores that are too big for Python: making input and digesting output.

mod digest;
mod generate;
mod nexmark;

use anyhow::{Result, bail};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    match args.subcommand()?.as_deref() {
        Some("generate") => generate::run(args),
        Some("nexmark") => nexmark::run(args),
        Some("digest") => digest::run(args),
        _ => bail!(
            "usage: bench-tools generate --events N --users N --per-second N --seed N [--distinct] FILE\n       \
             bench-tools nexmark --events N --per-second N --seed N FILE\n       \
             bench-tools digest FILE..."
        ),
    }
}
