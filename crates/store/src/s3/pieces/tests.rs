use super::*;
use crate::s3::address::Address;
use crate::s3::server::{Condition, Listed, Server};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
struct InMemory {
    objects: Mutex<BTreeMap<String, Bytes>>,
    gets: AtomicUsize,
}

impl Server for InMemory {
    fn get(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        _: Option<&str>,
    ) -> io::Result<Option<Fetched>> {
        self.gets.fetch_add(1, Relaxed);
        let range = range.unwrap();
        Ok(self.objects.lock().get(key).map(|whole| Fetched {
            bytes: whole.slice(range.start as usize..whole.len().min(range.end as usize)),
            size: whole.len() as u64,
            tag: String::new(),
        }))
    }

    fn exists(&self, _: &str) -> io::Result<bool> {
        unreachable!()
    }

    fn put(&self, _: &str, _: &[Bytes], _: Condition<'_>) -> io::Result<bool> {
        unreachable!()
    }

    fn copy(&self, _: &str, _: &str) -> io::Result<()> {
        unreachable!()
    }

    fn delete(&self, _: &str) -> io::Result<()> {
        unreachable!()
    }

    fn list(&self, _: &str, _: Option<usize>) -> io::Result<Vec<Listed>> {
        unreachable!()
    }
}

fn pieces(most: usize) -> (Arc<InMemory>, Pieces) {
    let server = Arc::new(InMemory::default());
    let address = Address::parse(Path::new("s3://bucket")).unwrap();
    let prefix = Prefix { server: server.clone(), session: Arc::default(), address };
    (server, Pieces::new(&prefix, None, most).unwrap())
}

fn noise(seed: u64, size: u64) -> Bytes {
    let mut bytes = vec![0; size as usize];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

#[test]
fn reads_are_right_while_threads_push_each_others_pieces_out() {
    let (server, pieces) = pieces(5);
    let sizes = [1, PIECE - 1, PIECE, PIECE + 1, 6 * PIECE + 77];
    let objects = sizes.map(|size| (size.to_string(), noise(size, size)));
    server.objects.lock().extend(objects.clone());
    let work = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..150 {
            let (name, whole) = &objects[random.usize(..objects.len())];
            let start = random.usize(..whole.len());
            let longest = if random.bool() { 4096 } else { usize::MAX };
            let mut buffer = vec![0; random.usize(..=longest.min(whole.len() - start))];
            assert_eq!(pieces.size(name, None).unwrap(), Some(whole.len() as u64));
            assert!(pieces.read(name, None, start as u64, &mut buffer).unwrap());
            assert!(buffer == whole[start..][..buffer.len()]);
            match random.u8(..20) {
                0 => pieces.forget(name),
                1 => pieces.keep(name, &[whole.slice(..start), whole.slice(start..)]),
                _ => {}
            }
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || work(seed)))));
    assert!(pieces.file.metadata().unwrap().len() <= 5 * PIECE);
}

#[test]
fn a_piece_is_fetched_once_and_a_deleted_objects_room_is_used_again() {
    let ((server, pieces), size) = (pieces(usize::MAX), 9 * PIECE);
    let whole = noise(1, size);
    server.objects.lock().insert("a".into(), whole.clone());
    let mut buffer = [0; 4096];
    for offset in (0..size).step_by(4096).chain((0..size).step_by(1 << 19)) {
        assert!(pieces.read("a", None, offset, &mut buffer).unwrap());
    }
    assert_eq!(server.gets.load(Relaxed), 3);

    server.objects.lock().clear();
    pieces.forget("a");
    assert!(!pieces.read("a", None, 0, &mut buffer).unwrap());
    pieces.keep("b", std::slice::from_ref(&whole));
    assert!(pieces.read("b", None, size - 4096, &mut buffer).unwrap() && whole.ends_with(&buffer));
    assert_eq!(pieces.file.metadata().unwrap().len(), size);
}
