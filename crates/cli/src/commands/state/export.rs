//! `forebay state export`. A file or folder gets its name only once it is whole.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use forebay::host::stored::{export_json, export_parquet};
use forebay::{Error, Result, StoredState};

use super::{at_flag, open, text_of};
use crate::commands::printing::Lines;
use crate::commands::state_argument;

pub fn command() -> Command {
    let to = Arg::new("to")
        .value_name("TO")
        .value_parser(value_parser!(PathBuf))
        .help("A new file, or for Parquet a new folder [default: standard output]");
    let format = Arg::new("format")
        .long("format")
        .value_name("FORMAT")
        .value_parser(["jsonl", "parquet"])
        .help("[default: parquet if TO ends in .parquet, and else jsonl]");
    Command::new("export")
        .about("Write all state, with the positions in the input, as JSON Lines or Parquet")
        .args([state_argument(), to, format, at_flag()])
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let to = matches.get_one::<PathBuf>("to").filter(|to| to.as_os_str() != "-");
    let is_named_so = to.and_then(|to| to.extension()).is_some_and(|it| it == "parquet");
    let is_parquet = text_of(matches, "format").map_or(is_named_so, |format| format == "parquet");
    match to {
        None if is_parquet => Err(Error::usage("Parquet needs a folder to go to. Name one as TO")),
        None => {
            let mut lines = Lines::new();
            export_json(&open(matches)?, &mut |line| lines.line(line))?;
            lines.finish()
        }
        Some(to) if to.symlink_metadata().is_ok() => {
            Err(Error::usage(format_args!("{} exists. Delete it, or name another", to.display())))
        }
        Some(to) => write(&open(matches)?, to, is_parquet),
    }
}

fn write(state: &StoredState, to: &Path, is_parquet: bool) -> Result<()> {
    let failed =
        |error: io::Error| Error::new(format_args!("cannot write {}: {error}", to.display()));
    let beside = to.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder = tempfile::Builder::new().prefix(".forebay-export-").tempdir_in(beside);
    let folder = folder.map_err(failed)?;
    let draft = folder.path().join("export");
    if is_parquet {
        fs::create_dir(&draft).map_err(failed)?;
        let mut count = 0;
        export_parquet(state, &mut |bytes| {
            count += 1;
            let file = fs::File::create(draft.join(format!("part-{count:06}.parquet")));
            file.and_then(|mut it| it.write_all(bytes).and_then(|()| it.sync_all())).map_err(failed)
        })?;
    } else {
        let mut file = BufWriter::new(fs::File::create(&draft).map_err(failed)?);
        export_json(state, &mut |line| writeln!(file, "{line}").map_err(failed))?;
        file.flush().and_then(|()| file.get_ref().sync_all()).map_err(failed)?;
    }
    fs::rename(&draft, to).map_err(failed)
}
