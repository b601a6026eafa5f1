//! The spec's resources, which are its companion programs.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use forebay::Result;

use super::document::{At, Section};
use super::{Overrides, Program};

const MANAGER: &str = "NYT::NFlow::NCompanion::TCompanionManager";
const TIMEOUT: Duration = Duration::from_secs(60);

/// The resources' ids, and the program of each.
pub fn read<'a>(
    spec: &Section<'a>,
    top: &Section<'a>,
    overrides: &Overrides,
    is_extended: bool,
) -> Result<(Vec<&'a str>, Vec<Program>)> {
    let read = |(id, at): (&'a str, At<'a>)| {
        let resource = at.section(&["resource_class_name", "parameters"], &["always_on"])?;
        resource.need("resource_class_name")?.choice(&[(MANAGER, ())])?;
        let parameters = resource.section(
            "parameters",
            &["entrypoint", "timeout"],
            &["run_process", "companion_process_count", "backoff", "init_backoff", "restart_delay"],
        )?;
        let entrypoint = parameters.section("entrypoint", &["executable", "args", "env"], &[])?;
        let mut command = overrides.command.clone();
        if command.is_empty() {
            let executable = entrypoint.get("executable").ok_or_else(|| {
                at.mistake(
                    "it has no entrypoint. Name the companion program at the end of the command, \
                     as in: forebay run pipeline.yson -- python3 main.py",
                )
            })?;
            command = launch(shipped(top, executable.text()?));
            for argument in entrypoint.items("args")? {
                command.push(shipped(top, argument.text()?).into());
            }
        }
        let variable = |(name, at): (&str, At<'_>)| Ok((name.to_owned(), at.text()?.to_owned()));
        let stated = parameters.read("timeout", At::duration)?;
        let program = Program {
            executable: command.remove(0),
            arguments: command,
            environment: entrypoint
                .entries("env")?
                .into_iter()
                .map(variable)
                .collect::<Result<_>>()?,
            timeout: overrides.timeout.or(stated).unwrap_or(TIMEOUT),
            is_extended,
        };
        Ok((id, program))
    };
    spec.by_id("resources")?.into_iter().map(read).collect()
}

/// Where a file is that Flow would copy to its workers under this name. Else the name itself.
fn shipped<'a>(top: &Section<'a>, name: &'a str) -> &'a str {
    let files = top.at.near("vanilla").near("worker").near("local_files");
    let file = files.near(name.strip_prefix("./").unwrap_or(name));
    file.text().ok().filter(|path| Path::new(path).exists()).unwrap_or(name)
}

/// Python's launcher names its own script, which may not be executable.
fn launch(executable: &str) -> Vec<OsString> {
    let is_plain_file = |file: std::fs::Metadata| file.permissions().mode() & 0o111 == 0;
    if executable.ends_with(".py") && std::fs::metadata(executable).is_ok_and(is_plain_file) {
        return vec!["python3".into(), executable.into()];
    }
    vec![executable.into()]
}
