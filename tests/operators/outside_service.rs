//! Outside calls from real workers to a server on the loopback interface.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use forebay::outside::Policy;
use forebay::{AtEnd, Control, Iter, Job, MemorySink, Outcome, Result, Settings, Stream, millis};

use crate::ordeal::{sorted, survive};

/// Squares numbers. It hangs up on the first request for each multiple of 50, and holds back its
/// answer to any number from `stall_from` on.
struct Server {
    address: SocketAddr,
    stall_from: AtomicUsize,
    most_at_once: AtomicUsize,
    at_once: AtomicUsize,
    seen: Mutex<HashSet<usize>>,
    stalled: Mutex<Vec<TcpStream>>,
}

impl Server {
    fn start(stall_from: usize) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(Self {
            address: listener.local_addr().unwrap(),
            stall_from: stall_from.into(),
            most_at_once: 0.into(),
            at_once: 0.into(),
            seen: Mutex::default(),
            stalled: Mutex::default(),
        });
        let serving = server.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = serving.clone();
                std::thread::spawn(move || server.serve(client));
            }
        });
        server
    }

    fn serve(&self, mut client: TcpStream) -> std::io::Result<()> {
        let mut request = [0; size_of::<usize>()];
        client.read_exact(&mut request)?;
        let number = usize::from_be_bytes(request);
        self.most_at_once.fetch_max(self.at_once.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(millis(number as u64 % 3));
        self.at_once.fetch_sub(1, SeqCst);
        if number >= self.stall_from.load(SeqCst) {
            self.stalled.lock().unwrap().push(client);
        } else if !(self.seen.lock().unwrap().insert(number) && number % 50 == 0) {
            client.write_all(&(number * number).to_be_bytes())?;
        }
        Ok(())
    }

    fn recover(&self) {
        self.stall_from.store(usize::MAX, SeqCst);
        self.stalled.lock().unwrap().clear();
    }
}

fn ask(address: SocketAddr, number: usize) -> Result<(usize, usize)> {
    let (mut server, mut answer) = (TcpStream::connect(address)?, [0; size_of::<usize>()]);
    server.write_all(&number.to_be_bytes())?;
    server.read_exact(&mut answer)?;
    Ok((number, usize::from_be_bytes(answer)))
}

fn squares(numbers: Stream<usize>, address: SocketAddr, policy: Policy) -> Stream<(usize, usize)> {
    let call = move |number, _| async move {
        tokio::task::spawn_blocking(move || ask(address, number)).await?
    };
    numbers.key_by(|number| number % 16).call_outside(
        "ask",
        policy.first_wait(millis(2)).longest_wait(millis(9)),
        call,
    )
}

fn assert_each_once_and_in_key_order(results: &[(usize, usize)], count: usize) {
    for key in 0..16 {
        let got: Vec<_> = results.iter().copied().filter(|row| row.0 % 16 == key).collect();
        assert_eq!(got, Vec::from_iter((key..count).step_by(16).map(|n| (n, n * n))));
    }
}

#[test]
fn results_come_once_and_in_key_order_through_crashes_and_changes_of_workers() {
    let address = Server::start(usize::MAX).address;
    let results = survive(1, move |job, stage| {
        Ok(squares(stage.read(job, "in", &Vec::from_iter(0..600)), address, Policy::new()))
    });
    assert_each_once_and_in_key_order(&results, 600);
}

#[test]
fn concurrency_is_bounded_over_all_workers() {
    let (server, sink) = (Server::start(usize::MAX), MemorySink::new());
    let (address, out) = (server.address, sink.clone());
    forebay::run(Settings::new().workers(3), move |job| {
        let numbers = job.read("in", Iter::new(0..150));
        squares(numbers, address, Policy::new().concurrency(4)).write("out", out.clone());
        Ok(())
    })
    .unwrap();
    assert_each_once_and_in_key_order(&sink.take(), 150);
    assert!((2..=4).contains(&server.most_at_once.load(SeqCst)), "{:?}", server.most_at_once);
}

#[test]
fn stalled_service_stops_reading_but_no_commit_or_pause() {
    let (server, folder) = (Server::start(100), tempfile::tempdir().unwrap());
    let (sink, control) = (MemorySink::new(), Control::new());
    let settings = Settings::new().state(folder.path()).commit_every(millis(20)).batch_size(16);
    let (address, out) = (server.address, sink.clone());
    let describe = move |job: &Job| {
        let policy = Policy::new().backlog(50).timeout(forebay::hours(1));
        squares(job.read("in", Iter::new(0..600)), address, policy).write("out", out.clone());
        Ok(())
    };

    let (first, job) = (settings.clone().workers(2).control(control.clone()), describe.clone());
    let running = std::thread::spawn(move || forebay::run(first, job));
    let mut results = Vec::new();
    while results.len() < 100 && !running.is_finished() {
        results.extend(sink.take());
        std::thread::sleep(millis(5));
    }
    control.pause();
    assert_eq!(running.join().unwrap().unwrap().outcome(), Outcome::Paused);
    assert_eq!(sorted(results.iter().map(|row| row.0)), Vec::from_iter(0..100));
    assert!(control.records_read() < 400, "{} were read", control.records_read());

    server.recover();
    forebay::run(settings.workers(3), describe).unwrap();
    results.extend(sink.take());
    assert_each_once_and_in_key_order(&results, 600);
}

#[test]
fn pause_at_the_end_of_input_leaves_stalled_calls_for_the_next_run() {
    let (server, folder) = (Server::start(20), tempfile::tempdir().unwrap());
    let (address, sink) = (server.address, MemorySink::new());
    for (workers, at_end) in [(3, AtEnd::Pause), (2, AtEnd::Finish)] {
        let (settings, out) = (Settings::new().state(folder.path()).workers(workers), sink.clone());
        forebay::run(settings.at_end(at_end).memory(16 << 10), move |job| {
            let policy = Policy::new().timeout(forebay::hours(1));
            squares(job.read("in", Iter::new(0..200)), address, policy).write("out", out.clone());
            Ok(())
        })
        .unwrap();
        server.recover();
    }
    assert_each_once_and_in_key_order(&sink.take(), 200);
}
