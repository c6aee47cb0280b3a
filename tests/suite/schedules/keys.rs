//! `--once KEY` and `forget`.

use harness::{Launch, Op, Proxy, SHORT_SESSION, Server, Signal, step};

use super::fleet::{Fleet, GATED, WORK};

#[test]
fn of_five_pods_none_exits_0_before_a_run_has_succeeded() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.run("--once migration", GATED));
    let others = [(); 4].map(|()| fleet.run("-v --once migration", GATED).start_until(step::STANDING_BY));
    fleet.end_job(3);
    first.finish().exits(3);
    fleet.await_outcomes(&["running", "failed"]);
    fleet.await_file("started");
    assert!(others.iter().all(|pod| pod.is_running()));
    fleet.end_job(0);
    for pod in others {
        pod.finish().exits(0);
    }
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (2, vec!["succeeded".into(), "failed".into()]));
}

#[test]
fn a_release_deployed_from_five_hosts_and_again_a_week_later_runs_once() {
    let fleet = Fleet::new();
    for host in [(); 5].map(|()| fleet.run("--once v1.2", WORK).start()) {
        host.finish().exits(0).quietly();
    }
    fleet.run_at(7.0 * 86_400.0, "--once v1.2", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.runs(), [""]);
}

#[test]
fn any_printable_key_works_and_none_collides() {
    let fleet = Fleet::new();
    let longest = "é".repeat(128);
    let keys = [
        "a/b",
        "a%2Fb",
        "a_b",
        "A/b",
        "a/b/",
        " a/b",
        ".",
        "..",
        "-x",
        "日本語 🔒",
        "2027-01-02",
        "claimant",
        &longest,
    ];
    for key in keys.iter().chain(&keys) {
        let mut run = fleet.zklock("run -p $LOCK");
        run.arg(format!("--once={key}")).args(["sh", "-c", r#"echo "$0" >>runs"#, key]).finish().exits(0).quietly();
    }
    assert_eq!(fleet.runs(), keys);
    assert!(fleet.column("slot").iter().rev().eq(keys));
    for key in keys {
        fleet.zklock("forget $LOCK --").arg(key).finish().exits(0).quietly().printing("");
    }
    assert!(fleet.records().is_empty());
}

#[test]
fn a_forgotten_key_runs_again_and_others_stay() {
    let fleet = Fleet::new();
    let run = |key| fleet.run(&format!("--once {key}"), &format!("echo {key} >>runs")).finish().exits(0);
    run("a");
    run("b");
    fleet.zklock("forget $LOCK a").finish().exits(0);
    fleet.zklock("forget $LOCK a").finish().refuses(1, "has no key 'a'");
    run("a");
    run("b");
    assert_eq!(fleet.runs(), ["a", "b", "a"]);
}

#[test]
fn a_running_key_is_busy_and_cannot_be_forgotten() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.run("--once k", GATED));
    fleet.run("--once k -n -E 9", WORK).finish().exits(9).quietly();
    fleet.zklock("forget $LOCK k").finish().refuses(1, "'k' is running");
    fleet.end_job(0);
    first.finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

#[test]
fn a_key_that_found_its_lock_busy_can_still_run() {
    let fleet = Fleet::new();
    let holder = fleet.hold("");
    fleet.run("--once k -n", WORK).finish().exits(1).quietly();
    holder.release();
    fleet.run("--once k", WORK).finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded", "overrun"]);
}

#[test]
fn a_key_is_taken_over_from_a_host_that_dies() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.run("--once k", GATED));
    let second = fleet.run("-v --once k", WORK).start_until(step::STANDING_BY);
    first.signal(Signal::SIGKILL);
    second.finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded", "lost"]);
}

#[test]
fn a_host_that_wakes_after_its_key_was_forgotten_leaves_the_new_record_alone() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.run(&format!("--once k {SHORT_SESSION}"), GATED));
    first.signal(Signal::SIGSTOP);
    fleet.await_outcomes(&["lost"]);
    fleet.zklock("forget $LOCK k").finish().exits(0);
    let second = fleet.run("-v --once k", GATED).start_until(step::ACQUIRED);
    let record = fleet.nodes().data(&fleet.record("key-k"));
    first.signal(Signal::SIGCONT);
    first.finish().exits(75);
    assert_eq!(fleet.nodes().data(&fleet.record("key-k")), record);
    fleet.end_job(0);
    second.finish().exits(0);
    assert_eq!(fleet.outcomes(), ["succeeded"]);
}

#[test]
fn a_nested_run_does_not_wait_for_a_run_of_its_key_that_needs_the_enclosing_lock() {
    let fleet = Fleet::new();
    let inner = "zklock run -p $LOCK --once k true";
    fleet.run("--once k", inner).finish().refuses(1, "deadlock");

    let outer = fleet.begin(fleet.run("", &format!(": >started; read -r _ <gate; {inner}")));
    let outsider = fleet.run("-v --once k", WORK).start_until(step::WAITING);
    fleet.end_job(0);
    outer.finish().refuses(1, "deadlock");
    outsider.finish().exits(0);
}

#[test]
fn nested_runs_of_one_key_wait_for_each_other() {
    let fleet = Fleet::new();
    let pods = format!("seq 4 | xargs -P4 -I@ zklock run -p $LOCK --once k -c '{WORK}; sleep 0.2'");
    fleet.run("", &pods).finish().exits(0).quietly();
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn a_signal_ends_a_run_whichever_answer_to_its_claim_it_waits_for() {
    for (op, text) in [(Op::GetData, "key-k"), (Op::GetAcl, ".runs"), (Op::Multi, "claimant")] {
        let (fleet, proxy) = (Fleet::new(), Proxy::to(Server::shared().port));
        // With a record there already, the claim has no use for the ACL.
        fleet.run("--once k", "exit 3").finish().exits(3);
        let request = proxy.hold_back(op, text);
        let run = fleet.zklock(&format!("run -p $LOCK -z {} --once k touch ran", proxy.address())).start();
        request.await_held();
        run.signal(Signal::SIGTERM);
        run.finish().dies_of(Signal::SIGTERM);
        assert!(!fleet.has("ran"), "{op:?}");
    }
}
