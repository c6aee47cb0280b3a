//! A claim whose job never started is given back, and no other is.

use harness::{Launch, Op, Proxy, Server, Signal, before_expiry, children_of, send, step};

use super::fleet::{Fleet, GATED, WORK, signal};

#[track_caller]
fn assert_a_later_start_runs_it(fleet: &Fleet) {
    before_expiry("the claim is given back", || fleet.outcomes().is_empty());
    fleet.fire("", WORK).finish().exits(0).quietly();
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into()]));
}

#[test]
fn a_claimant_that_waits_for_its_second_path_shows_as_waiting_and_a_signal_gives_its_slot_back() {
    for fatal in [Signal::SIGTERM, Signal::SIGKILL] {
        let fleet = Fleet::new();
        let holder = fleet.zklock("run -p $LOCK-db -c").arg(GATED).start();
        fleet.await_file("started");
        let claimant = fleet.fire("-p $LOCK-db", WORK).start();
        fleet.await_outcomes(&["waiting"]);
        assert_eq!(fleet.zklock_at(0.0, "jobs $LOCK --json").finish().json()[0]["state"], "waiting");
        signal(&claimant, fatal);
        claimant.finish();
        fleet.end_job(0);
        holder.finish().exits(0);
        fleet.write("runs", "");
        assert_a_later_start_runs_it(&fleet);
    }
}

#[test]
fn a_claimant_that_is_refused_its_lock_gives_its_slot_back() {
    let fleet = Fleet::new();
    let holder = fleet.hold("--limit 2");
    fleet.fire("--limit 3", WORK).finish().exits(78);
    holder.release();
    assert_a_later_start_runs_it(&fleet);
}

#[test]
fn the_guard_gives_back_the_claim_of_a_zklock_that_is_killed_before_it_queues() {
    let (fleet, proxy) = (Fleet::new(), Proxy::to(Server::shared().port));
    let enqueue = proxy.hold_back(Op::Multi, "-lock-");
    let claimant = fleet.fire(&format!("-z {}", proxy.address()), WORK).start();
    enqueue.await_held();
    assert_eq!(fleet.outcomes(), ["running"]);
    signal(&claimant, Signal::SIGKILL);
    claimant.finish();
    assert_a_later_start_runs_it(&fleet);
}

#[test]
fn a_delayed_giving_back_does_not_hit_a_later_record() {
    let (fleet, proxy) = (Fleet::new(), Proxy::to(Server::shared().port));
    let (enqueue, give_back) = (proxy.hold_back(Op::Multi, "-lock-"), proxy.hold_back(Op::Multi, "\"waiting\""));
    let claimant = fleet.fire(&format!("-z {}", proxy.address()), WORK).start();
    enqueue.await_held();
    let guard = children_of(children_of(claimant.pid())[0])[0];
    signal(&claimant, Signal::SIGKILL);
    give_back.await_held();
    fleet.nodes().delete(&format!("{}.runs", fleet.path));
    let later = fleet.begin(fleet.fire("", GATED));
    give_back.release();
    before_expiry("the guard is done", || !harness::is_alive(guard));
    assert_eq!(fleet.outcomes(), ["running"]);
    fleet.end_job(0);
    later.finish().exits(0).quietly();
}

#[test]
fn a_job_that_started_after_a_wait_keeps_its_slot_though_zklock_and_its_guard_die() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    let claimant = fleet.fire(&format!("-v {}", harness::SHORT_SESSION), GATED).start_until(step::WAITING);
    fleet.await_outcomes(&["waiting"]);
    holder.release();
    fleet.await_file("started");
    let zklock = children_of(claimant.pid())[0];
    let guard = children_of(zklock)[0];
    send(zklock, Signal::SIGSTOP);
    send(guard, Signal::SIGKILL);
    send(zklock, Signal::SIGKILL);
    fleet.end_job(0);
    fleet.await_outcomes(&["lost"]);
    fleet.fire("", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.runs().len(), 1);
}
