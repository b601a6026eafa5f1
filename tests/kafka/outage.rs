//! TLS, SASL and a broker that goes away. They share one broker, which is slow to start.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use forebay::{ErrorKind, Job, Result, Time, Watermark, millis, ticks};

use crate::broker::{Topic, eventually};
use crate::harness::{Event, Notices, OwnService, Running, Site, assert_fails, at, succeed};
use crate::jobs::{catch_up, copy};

const PASSWORD: &str = "c0rrect&horse";

/// Gives the broker a second listener, with TLS and a password.
fn secure(folder: &Path, keys: &Site, [plain, controller, secure]: [u16; 3]) {
    let mut openssl = Command::new("openssl");
    openssl
        .current_dir(keys.path(""))
        .args("req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem".split(' '));
    succeed(openssl.args(["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]));
    let pair = ["key.pem", "cert.pem"].map(|name| std::fs::read(keys.path(name)).unwrap());
    std::fs::write(keys.path("pair.pem"), pair.concat()).unwrap();
    let settings = format!(
        "listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{secure}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
        ssl.keystore.type=PEM
        ssl.keystore.location={}
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
        required user_job=\"{PASSWORD}\";\n",
        keys.path("pair.pem").display()
    );
    std::fs::write(folder.join("extra.properties"), settings).unwrap();
    std::fs::write(folder.join("ports"), format!("[{plain}, {controller}]")).unwrap();
}

fn idling(job: &Job) -> Result<()> {
    let watermark = Watermark::delay(ticks(0)).idle_after(millis(100));
    let events = job.read::<Event>("events", job.input());
    events.event_time(|event| at(event.time), watermark).write("results", job.output());
    Ok(())
}

/// The watermark of the last commit, if that can be read just now.
fn watermark(site: &Site) -> Option<Time> {
    let commit = site.path(format!("state/commits/{:012}", site.commits().last()?));
    let text = std::fs::read_to_string(commit).ok()?;
    let commit: serde_json::Value = serde_json::from_str(text.split_once('\n')?.1).ok()?;
    commit["steps"]
        .as_object()?
        .values()
        .find_map(|step| step["marks"]["watermark"].as_str()?.parse().ok())
}

#[test]
fn job_connects_with_tls_and_sasl_and_outlasts_its_broker() {
    let (site, listeners) =
        (Site::new(), [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()));
    let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
    let Some(broker) = OwnService::prepared("kafka", |folder| secure(folder, &site, ports)) else {
        return;
    };
    let [input, output, quiet] = [(); 3].map(|()| Topic::on(&broker.address, 1, &[]));
    let file = site.path("client.properties");
    let shared = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=job\nsasl.password={PASSWORD}"
    );
    std::fs::write(&file, shared).unwrap();
    let trust = format!("ssl.ca.location={}", site.path("cert.pem").display());
    let url = |topic: &Topic, more: &str| {
        format!(
            "kafka://127.0.0.1:{}/{}?settings-file={}&{more}",
            ports[2],
            topic.name,
            file.display()
        )
    };

    std::thread::scope(|scope| {
        scope.spawn(|| {
            let denied =
                catch_up(&Site::new(), &url(&input, &format!("{trust}&sasl.password=wr0ng")));
            assert!(!format!("{:?}", denied.as_ref().err()).contains("wr0ng"));
            assert_fails(denied, ErrorKind::Usage, &["Invalid username or password"]);
        });
        assert_fails(catch_up(&Site::new(), &url(&input, "")), ErrorKind::Usage, &["certificate"]);
    });

    input.add(0, &["before"]);
    let in_url = format!("{trust}&sasl.password=c0rrect%26horse");
    let job = Running::follow(
        site.settings().input(url(&input, &in_url)).output(url(&output, &trust)),
        copy,
    );
    let (notices, idle_site) = (Notices::of(&job.control), Site::new());
    let idle = Running::follow(idle_site.settings().input(quiet.url("")), idling);
    let idle_notices = Notices::of(&idle.control);
    eventually(|| {
        output.values() == ["before"] && watermark(&idle_site) > Some(Time::from_secs(1))
    });

    broker.run("kill");
    notices.wait_for("Waiting for it to pass");
    idle_notices.wait_for("Waiting for it to pass");
    let stood_at = watermark(&idle_site).unwrap();
    idle.pause().unwrap();
    assert_eq!(
        watermark(&idle_site),
        Some(stood_at),
        "the watermark followed the clock with no broker"
    );

    let unanswered = format!("partition \"{}/0\", which has given no answer", input.name);
    let status = || forebay::host::job_status(&site.path("state")).unwrap().waiting_for;
    eventually(|| status().contains(&unanswered));
    // The job tells the time once a round, so it may say so a moment later.
    eventually(|| job.control.waiting_for().is_some_and(|why| why.contains(&unanswered)));

    broker.run("start");
    input.add(0, &["after"]);
    eventually(|| output.values().len() > 1 || job.has_stopped());
    notices.wait_for("working again");
    job.pause().unwrap();
    assert_eq!(output.values(), ["before", "after"]);
    let stored =
        site.files("state").into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stored.chain([notices.text()]).any(|text| text.contains("c0rrect")));
}
