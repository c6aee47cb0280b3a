//! The stored form. Every later release must pass these with the files in version-1/ unchanged.

use futures::executor::block_on;
use harness::Launch;
use serde_json::{Value, json};
use zookeeper_client::{Acl, Acls, AuthId, CreateMode, Permission};

use super::fleet::{Fleet, GATED, WORK};
use super::host_name::OnHost;

const SLOT: &str = include_str!("version-1/slot.json");
const KEY: &str = include_str!("version-1/key.json");

fn unreadable_records() -> [String; 6] {
    let newer = SLOT.replace(r#""version":1"#, r#""version":2"#);
    let unknown_outcome = SLOT.replace("succeeded", "postponed");
    ["".into(), "\u{1b}[2J".into(), SLOT[..100].into(), r#"{"version":1,"runs":[]}"#.into(), newer, unknown_outcome]
}

#[test]
fn version_1_is_read() {
    let fleet = Fleet::new();
    fleet.nodes().put(&fleet.record("2027-01-01"), SLOT.as_bytes());
    fleet.nodes().put(&fleet.record("key-schema%2F42"), KEY.as_bytes());
    let fields = ["slot", "host", "started_at", "duration_seconds", "exit_code", "outcome"];
    let rows: Vec<_> = fleet.history().iter().map(|run| json!(fields.map(|field| &run[field]))).collect();
    let expected = json!([
        ["schema/42", "web3", "2027-01-01T09:03:00Z", 41.0, 0, "succeeded"],
        ["schema/42", "web2", "2027-01-01T09:02:00Z", 0.25, 3, "failed"],
        ["schema/42", null, "2027-01-01T09:01:00Z", 2.0, 75, "lost"],
        ["schema/42", "web1", "2027-01-01T09:00:00Z", null, null, "overrun"],
        ["2027-01-01", "db3", "2027-01-01T03:03:11.9Z", 312.5, 0, "succeeded"],
        ["2027-01-01", "db2", "2027-01-01T02:03:11.87Z", 3600.002, 124, "timed-out"],
        ["2027-01-01", "db1", "2027-01-01T02:00:01.204Z", null, null, "lost"],
    ]);
    assert_eq!(json!(rows), expected);
    fleet.run("--once schema/42", WORK).finish().exits(0).quietly();
    assert!(fleet.runs().is_empty());
}

#[test]
fn version_1_is_written_without_the_arguments() {
    let fleet = Fleet::new();
    fleet.fire_at(1.5, "", "exit 3 # secret").at("db1").finish().exits(3);
    let record: Value = serde_json::from_slice(&fleet.nodes().data(&fleet.record(&fleet.label(0.0)))).unwrap();
    let (run, said) = (&record["runs"][0], |script| fleet.shell(script).finish().stdout.trim().to_owned());
    assert!(run["id"].is_string() && run["duration_seconds"].is_f64());
    let run = json!({
        "id": run["id"], "host": "db1", "user": said("id -un || :"), "program": "sh", "job": "sh",
        "started_at": fleet.label(1.5), "duration_seconds": run["duration_seconds"], "exit_code": 3, "outcome": "failed",
        "fired_at": fleet.label(1.5), "command_tag": run["command_tag"].as_str().unwrap(),
    });
    let expected = json!({
        "version": 1, "period": "5m", "slot_ends_at": fleet.label(300.0), "next_missed_at": fleet.label(600.0),
        "earlier": {"succeeded_at": null, "duration_seconds": null, "exit_code": null}, "runs": [run],
    });
    assert_eq!(record, expected);
}

#[test]
fn unknown_fields_are_ignored() {
    let fleet = Fleet::new();
    fleet.nodes().put(&fleet.record("2027-01-01"), SLOT.replace('{', r#"{"later":[1],"#).as_bytes());
    assert_eq!(fleet.outcomes(), ["succeeded", "timed-out", "lost"]);
}

#[test]
fn a_damaged_or_newer_record_is_a_claim_and_is_never_overwritten() {
    for data in unreadable_records() {
        let fleet = Fleet::new();
        let nodes = [fleet.record(&fleet.label(0.0)), fleet.record("key-k")];
        nodes.iter().for_each(|node| fleet.nodes().put(node, data.as_bytes()));
        fleet.fire("--attempts 5", WORK).finish().exits(0).quietly();
        fleet.run("--once k", WORK).finish().refuses(78, "damaged or from a newer zklock");
        fleet.zklock("history $LOCK --json").finish().exits(0).printing("[]\n").saying("the record of k is damaged");
        assert!(fleet.runs().is_empty() && nodes.iter().all(|node| fleet.nodes().data(node) == data.as_bytes()));
        fleet.zklock("forget $LOCK k").finish().exits(0);
    }
}

#[test]
fn a_record_that_is_replaced_during_the_run_is_left_alone() {
    let fleet = Fleet::new();
    let host = fleet.begin(fleet.run("--once k", GATED));
    fleet.nodes().put(&fleet.record("key-k"), br#"{"version":2}"#);
    fleet.end_job(0);
    host.finish().refuses(0, "could not record the run");
    assert_eq!(fleet.nodes().data(&fleet.record("key-k")), br#"{"version":2}"#);
}

#[test]
fn stray_nodes_among_the_records_do_no_harm() {
    let fleet = Fleet::new();
    fleet.run("--once k", "false").finish().exits(1);
    for stray in ["key-k/stray", "README"] {
        fleet.nodes().create(&fleet.record(stray), b"", CreateMode::Persistent);
    }
    fleet.run("--once k", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.zklock("history $LOCK --json").finish().quietly().json().len(), 2);
}

#[test]
fn a_key_that_keeps_failing_keeps_its_last_100_runs() {
    let fleet = Fleet::new();
    let run =
        |id: i32| json!({"id": id.to_string(), "started_at": fleet.label(0.0), "exit_code": id, "outcome": "failed"});
    let record = json!({"version": 1, "runs": (1..=100).map(run).collect::<Vec<_>>()});
    fleet.nodes().put(&fleet.record("key-k"), record.to_string().as_bytes());
    fleet.run("--once k", "exit 101").finish().exits(101);
    assert!(fleet.history().iter().map(|run| run["exit_code"].as_i64().unwrap()).eq((2..=101).rev()));
}

#[test]
fn records_inherit_the_acl_so_that_a_monitor_can_read_and_not_write() {
    let fleet = Fleet::new();
    let client = &fleet.nodes().client;
    block_on(client.auth("digest", b"cron:secret")).unwrap();
    let acl = [Acl::new(Permission::ALL, AuthId::authed()), Acl::new(Permission::READ, AuthId::anyone())];
    block_on(client.create(fleet.root(), b"", &CreateMode::Persistent.with_acls(Acls::new(&acl)))).unwrap();
    fleet.run("--once k", WORK).env("ZKLOCK_AUTH", "digest:cron:secret").finish().exits(0);
    let acl_of = |path: &str| block_on(client.get_acl(path)).unwrap().0;
    assert_eq!(acl_of(&fleet.record("key-k")), acl_of(fleet.root()));

    for words in ["history $LOCK", "check $LOCK --max-age 1h", "metrics $LOCK", "jobs $LOCK"] {
        fleet.zklock(words).finish().exits(0).quietly();
    }
    fleet.zklock("forget $LOCK k").finish().refuses(77, "ACL");
    fleet.fire("", WORK).finish().refuses(77, "ACL");

    block_on(client.set_acl(&fleet.record("key-k"), &acl[..1], None)).unwrap();
    fleet.zklock("history $LOCK").finish().refuses(77, "key-k");
    fleet.zklock("check $LOCK --max-age 1h").finish().exits(3);
    fleet.zklock("metrics $LOCK").finish().refuses(0, "passed over");
    assert_eq!(fleet.zklock("jobs $LOCK --json").finish().saying("passed over").json()[0]["state"], "unknown");
    block_on(client.set_acl(&format!("{}.runs", fleet.path), &acl[..1], None)).unwrap();
    assert!(fleet.zklock(&format!("check {}", fleet.root())).finish().exits(3).stdout.contains("an ACL hides"));
}
