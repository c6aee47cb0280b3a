//! The records stay bounded, and no slot runs again because its record has gone.

use harness::{Launch, Proxy, SHORT_SESSION, Signal, eventually, step};
use zookeeper_client::CreateMode;

use super::fleet::{Fleet, GATED, PERIOD, WORK, signal};
use super::time_machine::TimeMachine;

/// The start of the slot so many before the first.
fn ago(slots: i32) -> f64 {
    -f64::from(slots) * PERIOD
}

/// A run does not wait for its deletions.
#[track_caller]
fn assert_keeps(fleet: &Fleet, slots: impl IntoIterator<Item = f64>, keys: &[&str]) {
    let mut kept: Vec<_> = slots.into_iter().map(|seconds| fleet.label(seconds)).collect();
    kept.extend(keys.iter().map(|key| format!("key-{key}")));
    kept.sort();
    eventually("the old records are gone", || fleet.records().len() <= kept.len());
    assert_eq!(fleet.records(), kept);
}

#[test]
fn the_newest_100_slots_stay_and_so_do_keys_and_running_or_unreadable_records() {
    let fleet = Fleet::new();
    fleet.run_at(ago(500), "--once old", "true").finish().exits(0);
    (1..=130).for_each(|slots| fleet.plant(ago(slots), PERIOD, "succeeded"));
    fleet.nodes().put(&fleet.record(&fleet.label(ago(110))), br#"{"version":2}"#);
    fleet.plant(ago(120), PERIOD, "running");
    fleet.nodes().create(&fleet.record(&format!("{}/claimant", fleet.label(ago(120)))), b"", CreateMode::Ephemeral);
    fleet.fire("", "true").finish().exits(0).quietly();
    assert_keeps(&fleet, (0..100).chain([110, 120]).map(ago), &["old"]);
}

#[test]
fn the_last_success_stays_until_there_is_another() {
    let fleet = Fleet::new();
    (1..=130)
        .rev()
        .for_each(|slots| fleet.plant(ago(slots), PERIOD, if slots >= 120 { "succeeded" } else { "failed" }));
    fleet.fire("", "false").finish().exits(1);
    assert_keeps(&fleet, (0..100).chain([120]).map(ago), &[]);
    fleet.fire_at(PERIOD, "", "true").finish().exits(0);
    assert_keeps(&fleet, (-1..99).map(ago), &[]);
}

#[test]
fn every_slot_that_ended_in_the_last_30_minutes_stays() {
    let fleet = Fleet::new();
    let recent = || (1..=120).map(|slots| f64::from(slots) * -10.0);
    recent().chain([-1900.0]).for_each(|seconds| fleet.plant(seconds, 10.0, "succeeded"));
    fleet.plant(-3600.0, 7200.0, "succeeded");
    fleet.fire("", "true").finish().exits(0);
    assert_keeps(&fleet, recent().chain([0.0, -3600.0]), &[]);
}

#[test]
fn a_standby_that_wakes_after_its_slot_was_pruned_does_not_run_it_again() {
    let machine = TimeMachine::start();
    let fleet = &machine.fleet;
    machine.go_to(5.0);
    let first = fleet.begin(fleet.fire("--attempts 2", GATED));
    let options = &format!("-v --once-per 5m --attempts 2 {SHORT_SESSION}");
    let standby = machine.run(options, WORK).start_until(step::STANDING_BY);
    signal(&standby, Signal::SIGSTOP);
    fleet.end_job(0);
    first.finish().exits(0);
    machine.go_to(ago(-101));
    (1..=100).for_each(|slots| fleet.plant(ago(-slots), PERIOD, "succeeded"));
    fleet.fire_at(ago(-101), "", "true").finish().exits(0);
    assert_keeps(fleet, (-101..-1).map(ago), &[]);
    eventually("the standby's session ends", || machine.server.ask("dump").matches("\t0x").count() == 1);
    signal(&standby, Signal::SIGCONT);
    standby.finish().exits(69).saying("ended long before");
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
#[ignore = "5,000 runs: cargo test --test suite after_5000_slots -- --ignored --nocapture"]
fn after_5000_slots_the_records_and_the_requests_of_a_run_have_not_grown() {
    let machine = TimeMachine::start();
    let (fleet, proxy) = (&machine.fleet, Proxy::to(machine.server.port));
    let options = format!("--once-per minute -z {}", proxy.address());
    let mut times = vec![];
    for minute in 0..5000 {
        let seconds = f64::from(minute) * 60.0;
        machine.go_to(seconds);
        // Long stretches without a success keep one more record.
        let status = i32::from(minute % 500 >= 250);
        times.push(fleet.run_at(seconds, &options, &format!("exit {status}")).finish().exits(status).quietly().took);
        let names_the_lock = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(fleet.root());
        let requests = proxy.take_requests().iter().filter(|request| names_the_lock(&request.bytes)).count();
        let records = fleet.records();
        // A run makes a few more if the server has swept its lock's parent, or its job is slow enough to be watched.
        assert!(records.len() <= 102 && (minute == 0 || requests <= 25), "{minute}: {requests}, {records:?}");
        if [199, 4699, 4999].contains(&minute) {
            let bytes: usize = records.iter().map(|name| fleet.nodes().data(&fleet.record(name)).len()).sum();
            println!("slot {}: {} records of {bytes} bytes, {requests} requests", minute + 1, records.len());
            let mut latest = times.split_off(times.len() - 100);
            latest.sort();
            println!("  median of the last 100 runs: {:.1?}", latest[50]);
        }
    }
}
