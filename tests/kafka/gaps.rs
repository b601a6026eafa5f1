//! A topic that no longer has what comes next.

use forebay::{Control, ErrorKind};

use crate::broker::{Topic, eventually};
use crate::harness::{Notices, Running, Site, assert_fails, assert_mentions};
use crate::jobs::{catch_up, copy, wait_for_results};

#[test]
fn deleted_offset_stops_the_job_until_it_may_skip() {
    let Some(topic) = Topic::new(1) else { return };
    let site = Site::new();
    topic.add(0, &["a", "b"]);
    catch_up(&site, &topic.url("")).unwrap();
    topic.add(0, &["c", "d", "e", "f"]);
    // What was read may go.
    topic.delete_before(0, 2);
    assert_eq!(catch_up(&Site::new(), &topic.url("")).unwrap().counts("lines").unwrap().read, 4);
    topic.delete_before(0, 5);
    let gap = format!("{}/0: offsets 2 to 4 were deleted", topic.name);
    assert_fails(catch_up(&site, &topic.url("")), ErrorKind::Input, &[&gap, "on-gap=skip"]);

    let control = Control::new();
    let notices = Notices::of(&control);
    forebay::run(site.pausing().input(topic.url("on-gap=skip")).control(control), copy).unwrap();
    assert_eq!(site.results(), ["a", "b", "f"]);
    assert_mentions(notices.text(), &[&gap]);
}

#[test]
fn recreated_topic_is_noticed_however_much_it_holds() {
    for refill in [&["x"][..], &["x", "y"], &["x", "y", "z"]] {
        let Some(topic) = Topic::new(1) else { return };
        let site = Site::new();
        topic.add(0, &["a", "b"]);
        catch_up(&site, &topic.url("")).unwrap();
        topic.delete();
        topic.create(1, &[]);
        topic.add(0, refill);
        let refused = catch_up(&site, &topic.url("on-gap=skip"));
        assert_fails(refused, ErrorKind::Input, &["was recreated", "on-gap=restart"]);
        catch_up(&site, &topic.url("on-gap=restart")).unwrap();
        assert_eq!(site.results(), [&["a", "b"], refill].concat());
    }
}

#[test]
fn topic_that_is_recreated_under_a_running_job_stops_it() {
    let Some(topic) = Topic::new(1) else { return };
    let site = Site::new();
    topic.add(0, &["a"]);
    let job = Running::follow(site.settings().input(topic.url("")), copy);
    let notices = Notices::of(&job.control);
    wait_for_results(&site, &job, 1);
    topic.delete();
    notices.wait_for("there is no topic");
    topic.create(1, &[]);
    topic.add(0, &["x", "y"]);
    eventually(|| job.has_stopped());
    assert_fails(job.pause(), ErrorKind::Input, &["was recreated"]);
    assert_eq!(site.results(), ["a"]);
}

#[test]
fn offsets_of_one_topic_are_not_used_for_another() {
    let Some(topic) = Topic::new(1) else { return };
    let site = Site::new();
    catch_up(&site, &topic.url("")).unwrap();
    let other = topic.named("absent".into()).url("");
    assert_fails(catch_up(&site, &other), ErrorKind::State, &[&topic.name, "new name"]);
    assert_fails(catch_up(&Site::new(), &other), ErrorKind::Input, &["no topic \"absent\""]);
}
