//! Reports each word of a text with how often it has been seen so far.

fn main() -> std::process::ExitCode {
    forebay::main(|job| {
        job.read::<String>("lines", job.input())
            .flat_map("words", |line| Vec::from_iter(line.split_whitespace().map(String::from)))
            .key_by(String::clone)
            .stateful_map("count", |_, word, count: &mut forebay::ValueState<u64>| {
                *count.or_default() += 1;
                (word, count.get().copied())
            })
            .write("results", job.output());
        Ok(())
    })
}
