//! `--once-per`: who runs, who skips, and who is refused.

use harness::{Launch, Op, Proxy, Server, step};

use super::fleet::{Fleet, GATED, PERIOD, WORK};

#[test]
fn a_short_job_that_fires_on_three_hosts_seconds_apart_runs_once_in_silence() {
    let fleet = Fleet::new();
    for seconds in [0.0, 2.0, 5.0] {
        fleet.fire_at(seconds, "", &format!("{WORK}; sleep 0.1")).finish().exits(0).quietly().printing("");
    }
    assert_eq!(fleet.runs(), [fleet.label(0.0)]);
    fleet.fire_at(PERIOD, "", WORK).finish().exits(0);
    assert_eq!(fleet.runs(), [fleet.label(0.0), fleet.label(PERIOD)]);
    fleet.assert_no_nodes();
}

#[test]
fn the_other_hosts_leave_while_the_job_still_runs() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.fire("", GATED));
    fleet.fire("-E 9", WORK).finish().exits(0).quietly();
    fleet.end_job(0);
    first.finish().exits(0);
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn a_failed_slot_does_not_run_again() {
    let fleet = Fleet::new();
    fleet.fire("", "exit 42").finish().exits(42).quietly();
    fleet.fire("", WORK).finish().exits(0).quietly();
    assert_eq!((fleet.runs().len(), fleet.outcomes()), (0, vec!["failed".into()]));
}

#[test]
fn a_hundred_hosts_at_once_give_one_run_and_each_skip_costs_a_few_requests() {
    let (fleet, proxies) = (Fleet::new(), [(); 100].map(|()| Proxy::to(Server::shared().port)));
    fleet.fire_at(PERIOD, "", "true").finish().exits(0);
    let hosts = proxies.each_ref().map(|proxy| fleet.fire(&format!("-v -z {}", proxy.address()), WORK).start());
    let mut skips = 0;
    for (host, proxy) in hosts.into_iter().zip(&proxies) {
        if host.finish().exits(0).stderr.contains(step::SKIPPED) {
            // On a busy machine, time adds pings and heartbeats; neither names the records.
            let requests = proxy.take_requests();
            let count = requests.iter().filter(|sent| String::from_utf8_lossy(&sent.bytes).contains(&fleet.path));
            // The clock and three reads; after a lost race, the claim and those reads again.
            assert!([4, 8].contains(&count.count()), "{requests:?}");
            assert!(!requests.iter().any(|request| request.is(Op::GetChildren, "")));
            skips += 1;
        }
    }
    assert_eq!((fleet.runs().len(), skips), (1, 99));
}

#[test]
fn hosts_that_race_to_create_the_records_directory_give_one_run() {
    let fleet = Fleet::new();
    for host in [(); 10].map(|()| fleet.fire("", WORK).start()) {
        host.finish().exits(0).quietly();
    }
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn a_host_that_cannot_find_the_command_claims_nothing() {
    let fleet = Fleet::new();
    fleet.zklock_at(0.0, "run -p $LOCK --once-per 5m no-such-program").finish().refuses(127, "command not found");
    fleet.fire("", WORK).finish().exits(0);
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn two_jobs_that_share_a_lock_have_slots_of_their_own() {
    let fleet = Fleet::new();
    for job in ["vacuum", "backup", "vacuum", "backup"] {
        let mut run = fleet.zklock_at(0.0, &format!("run -p $LOCK-{job} -p $LOCK --once-per 5m -c"));
        run.arg(format!("echo {job} >>runs")).finish().exits(0).quietly();
    }
    assert_eq!((fleet.runs(), fleet.records()), (vec!["vacuum".into(), "backup".into()], vec![]));
}

#[test]
fn the_record_of_another_program_or_period_is_refused() {
    let fleet = Fleet::new();
    let first = fleet.begin(fleet.fire("", GATED));
    let other_program = |options: &str| {
        let outcome = fleet.zklock_at(0.0, &format!("run -p $LOCK --once-per 5m {options} touch ran")).finish();
        outcome.refuses(78, "claimed by 'sh'").saying("only if they are two, give each a first --path");
    };
    other_program("");
    other_program("--attempts 2 -n");
    fleet
        .run_at(0.0, "--once-per minute", "touch ran")
        .finish()
        .refuses(78, "with --once-per 5m, and this host has --once-per minute");
    fleet.end_job(1);
    first.finish().exits(1);
    other_program("--attempts 2");
    assert!(!fleet.has("ran"));
}

#[test]
fn every_layout_and_mode_runs_once() {
    for options in ["--layout single", "--layout sibling", "--layout sequence", "--shared", "--limit 2"] {
        let fleet = Fleet::new();
        for host in [(); 2].map(|()| fleet.fire(options, WORK).start()) {
            host.finish().exits(0).quietly();
        }
        assert_eq!((fleet.runs().len(), fleet.outcomes()), (1, vec!["succeeded".into()]), "{options}");
    }
}

#[test]
fn other_names_of_a_period_share_its_slots() {
    let fleet = Fleet::new();
    for names in [&["day", "daily", "1d"][..], &["hour", "hourly", "3600"], &["week", "weekly", "1w", "7d"]] {
        for name in names {
            let words = format!("run -p $LOCK/{} --once-per {name} -c", names[0]);
            fleet.zklock_at(0.0, &words).arg(WORK).finish().exits(0).quietly();
        }
    }
    assert_eq!(fleet.runs().len(), 3);
}

#[test]
fn bad_options_get_64_and_the_cause() {
    let fleet = Fleet::new();
    for (options, cause) in [
        ("--once-per 7m", "--cron takes any other"),
        ("--once-per 2d", "must divide a day"),
        ("--once-per 0", "at least 100ms"),
        ("--once-per often", "expected minute, hour, day"),
        ("--once-per 5", "5s or 5m?"),
        ("--once day", "use --once-per day"),
        ("--once Hourly", "use --once-per hour"),
        ("--cron @reboot", "@reboot"),
        ("--cron @daily --once-per day", "cannot be used with"),
        ("--again", "--cron"),
        ("--once=", "the key is empty"),
        ("--once=a\u{7}b", "control characters"),
        (&format!("--once {}", "k".repeat(257)), "at most 256 bytes"),
        ("--once k --once-per day", "cannot be used with"),
        ("--once k --attempts 2", "cannot be used with"),
        ("--attempts 2", "--once-per"),
        ("--once-per day --attempts 0", "not in 1..=100"),
        ("--once-per day --attempts 101", "not in 1..=100"),
    ] {
        fleet.run(options, WORK).finish().refuses(64, cause);
    }
    assert!(fleet.runs().is_empty());
}
