//! Jobs as real processes: the examples, signals and kills.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::time::Duration;
use std::{env, thread};

use super::{Site, wait_until};

/// An example's program, from `FOREBAY_EXAMPLES` or else from beside this test.
pub fn example(name: &str) -> Command {
    static BUILD: Once = Once::new();
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    if let Some(folder) = env::var_os("FOREBAY_EXAMPLES") {
        return Command::new(std::path::absolute(PathBuf::from(folder).join(file)).unwrap());
    }
    let profile = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let program = profile.join("examples").join(file);
    if !program.exists() {
        BUILD.call_once(|| {
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["build", "-p", "forebay", "--examples"]);
            succeed(cargo.args(profile.ends_with("release").then_some("--release")));
        });
    }
    Command::new(program)
}

impl Site {
    /// An example with this site's input, output and state.
    pub fn example(&self, name: &str) -> Command {
        let mut command = example(name);
        command.current_dir(self.path(""));
        command.args(["--input", "in", "--output", "out", "--state", "state"]);
        command
    }
}

/// Runs a program that must succeed, and gives its standard output and standard error.
#[track_caller]
pub fn succeed(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [printed, said] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{command:?} ended with {}: {said}", output.status);
    (printed, said)
}

/// A process that does not outlive its test.
pub struct Spawned(Child);

impl Spawned {
    pub fn new(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    pub fn signal(&self, name: &str) {
        succeed(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]));
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Its exit status and standard error.
    pub fn wait(mut self) -> (ExitStatus, String) {
        let mut said = String::new();
        self.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        (self.0.wait().unwrap(), said)
    }
}

impl Drop for Spawned {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Kills a job `kills` times before it has finished, and then lets it finish.
///
/// Most kills come at a random moment after the process has committed some work, and the rest as it
/// starts. If the job finishes too soon, all is done again with shorter lives.
pub fn run_under_kills(site: &Site, kills: u64, job: impl Fn(u64) -> Command) {
    let mut random = fastrand::Rng::with_seed(kills);
    for longest_life in [40_000, 10_000, 2_500, 600, 150, 1, 1, 1] {
        site.reset();
        let landed = (0..kills).all(|life| {
            let before = site.commits().pop().unwrap_or(0);
            let mut process = Spawned::new(&mut job(life));
            if life % 4 != 3 {
                wait_until(|| {
                    site.commits().pop() > Some(before + 1)
                        || process.0.try_wait().unwrap().is_some()
                });
            }
            thread::sleep(Duration::from_micros(random.u64(..longest_life)));
            process.0.kill().unwrap();
            let (status, said) = process.wait();
            assert!(status.code().is_none_or(|code| code == 0), "{status}: {said}");
            site.last_commit()["finished"] == false
        });
        if landed {
            succeed(&mut job(kills));
            return;
        }
    }
    panic!("the job always finished before {kills} kills had landed");
}
