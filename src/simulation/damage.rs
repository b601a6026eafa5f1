//! Each file of a state folder is damaged in turn, in each of three ways.

use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use fastrand::Rng;
use forebay_store::{Disk, MemoryDisk};

use super::crashes::small_world;
use super::world::{ROOMY, Run};
use super::{ensure, stored, try_all};

const HARMS: [&str; 3] = ["flipped", "truncated", "deleted"];

fn harm(disk: &MemoryDisk, path: &Path, how: &str, random: &mut Rng) {
    let mut bytes = disk.read(path).unwrap();
    let place = random.usize(..bytes.len());
    match how {
        "flipped" => bytes[place] ^= 1 << random.u8(..8),
        "truncated" => bytes.truncate(place),
        _ => return disk.remove(path).unwrap(),
    }
    disk.create(path).unwrap().write_all(&bytes).unwrap();
}

#[test]
fn a_damaged_state_file_is_named_or_does_no_harm() {
    let mut start = small_world(30);
    // The first run leaves rows in the LSM store, and the second leaves more in the journal.
    for (memory, savepoint) in [(4 << 10, Some("early".into())), (ROOMY, None)] {
        let run = Run {
            batch: Some(4),
            rounds_per_commit: 2,
            pause: Some(25),
            memory,
            savepoint,
            ..Run::default()
        };
        assert_eq!(start.run(&run), Ok(Some(crate::Outcome::Paused)));
    }
    let mut files = stored::files(&start.disk, stored::STATE);
    files.retain(|_, bytes| !bytes.is_empty());
    let (paths, refused) = (Vec::from_iter(files.keys()), Mutex::new(Vec::new()));
    try_all("case", 0..(paths.len() * HARMS.len()) as u64, |case| {
        let (path, how) = (paths[case as usize / HARMS.len()], HARMS[case as usize % HARMS.len()]);
        let mut world = start.branch();
        harm(&world.disk, path, how, &mut Rng::with_seed(case));
        let verdict = match world.launch(&Run::default())? {
            Ok(summary) => world.check_finished(&summary),
            Err(error) => {
                refused.lock().unwrap().push(path);
                // Nothing knows the name of a last commit that is gone.
                let nameless = how == "deleted" && path.starts_with("state/commits");
                let name = if nameless { Path::new("state/commits") } else { path };
                let named = error.to_string().contains(&*name.to_string_lossy());
                ensure(named, || format!("the error is: {error}")).and_then(|()| world.kill(None))
            }
        };
        verdict.map_err(|complaint| format!("{} was {how}: {complaint}", path.display()))
    });
    let refused = refused.into_inner().unwrap();
    for folder in ["commits", "savepoints", "journal", "store/checkpoints", "store/tables"] {
        let folder = Path::new(stored::STATE).join(folder);
        assert!(refused.iter().any(|path| path.starts_with(&folder)), "{folder:?} is not covered");
    }
}
