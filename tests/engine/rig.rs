//! The test rig itself.

use forebay::testing::{HandlerRig, Rig};
use forebay::{ErrorKind, Result, ValueState};

use crate::harness::*;

#[test]
fn a_handler_runs_alone_with_its_watermark_by_hand() -> Result<()> {
    let mut rig = HandlerRig::new(|event: &Event| event.key.clone(), sessions())?;
    rig.push(at(1), event("a", 1, 0))?;
    assert_eq!(rig.state(&"a".into(), |count| count.get().copied())?, Some(1));
    assert_eq!(rig.state(&"b".into(), |count| count.get().copied())?, None);
    assert_eq!(rig.key_count()?, 1);
    rig.set_watermark(at(31))?;
    assert_eq!(rig.output()?, ["a session of 1"]);
    rig.push(at(30), event("a", 30, 0))?;
    assert_eq!((rig.late()?.len(), rig.key_count()?), (1, 0));
    Ok(())
}

#[test]
fn a_crash_replays_exactly_the_uncommitted_input() -> Result<()> {
    let mut rig = counting().rig(|keyed| keyed);
    rig.push("events", event("a", 0, 0))?;
    rig.commit()?;
    rig.push("events", event("a", 0, 0))?;
    rig.crash()?;
    assert_eq!(
        Vec::from_iter(rig.emitted::<String>("step")?.into_iter().map(|one| one.value)),
        ["a 2"]
    );
    assert_eq!(rig.output::<String>("results")?, ["a 1", "a 2"]);
    rig.crash()?;
    rig.finish()?;
    rig.crash()?;
    assert!(rig.output::<String>("results")?.is_empty());
    assert_eq!(rig.counts("events")?.read, 2);
    assert_fails(rig.push("events", event("a", 0, 0)), ErrorKind::Usage, &["finished"]);
    Ok(())
}

#[test]
fn a_failed_job_goes_on_after_an_upgrade_that_mends_it() -> Result<()> {
    let broken = Script::<Count>::new(|_, _, _| panic!("a bug"));
    let mut rig = broken.rig(|keyed| keyed);
    assert_fails(rig.push("events", event("a", 0, 0)), ErrorKind::Input, &["a bug"]);
    assert_fails(rig.push("events", event("lost", 0, 0)), ErrorKind::Usage, &["crash or upgrade"]);
    rig.upgrade(counting().job(0, |keyed| keyed))?;
    assert_eq!(rig.output::<String>("results")?, ["a 1"], "a refused push must leave nothing");
    Ok(())
}

#[test]
fn a_wrong_name_or_type_is_explained() -> Result<()> {
    let mut rig = Rig::new(counting().job(0, |keyed| keyed))?;
    assert_fails(rig.push("event", 1), ErrorKind::Usage, &["no source", "[\"events\"]"]);
    assert_fails(rig.output::<String>("out"), ErrorKind::Usage, &["no sink", "[\"results\"]"]);
    let wrong = rig.state("step", "a", |_: &ValueState<Event>| ());
    assert_fails(wrong, ErrorKind::Usage, &["no state of type"]);
    assert_fails(rig.emitted::<Event>("events"), ErrorKind::Usage, &["\"events\"", "output"]);
    assert_fails(rig.key_count("results"), ErrorKind::Usage, &["\"results\"", "keyed"]);
    Ok(())
}
