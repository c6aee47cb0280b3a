//! Five hosts with skewed clocks and start jitter, over many one-minute slots.

use std::collections::BTreeMap;

use harness::{ALONE, Launch, Outcome};

use super::fleet::WORK;
use super::time_machine::TimeMachine;

/// How far each host's clock is ahead of ZooKeeper's, in seconds.
const SKEWS: [i32; 5] = [-90, -20, 0, 25, 90];

/// The first run of a slot is struck as `$FAULT` says; the guard is the job's parent, and zklock the guard's.
const MORTAL: &str = r#"
if [ ! -e "struck$ZKLOCK_SLOT" ]; then
    : >"struck$ZKLOCK_SLOT"
    read -r _ _ _ zklock _ </proc/$PPID/stat
    case $FAULT in
    0) kill -KILL $zklock ;;
    1) sleep 0.06; kill -KILL $zklock ;;
    2) kill -KILL $PPID ;;
    3) kill -KILL $$ ;;
    esac
    exec sleep 60
fi"#;

/// Starts together all that fires within one minute of ZooKeeper's, and checks that each slot's work was done
/// once. Gives each slot's outcomes, oldest first, since the history itself is pruned on the way.
fn simulate(count: i32, options: &str, prelude: &str, expect: impl Fn(Outcome)) -> Vec<Vec<String>> {
    let (machine, mut random) = (TimeMachine::start(), fastrand::Rng::with_seed(2181));
    let (fleet, mut outcomes) = (&machine.fleet, BTreeMap::new());
    let (options, script) = (format!("--once-per minute {options}"), format!("{ALONE}; {prelude}\n{WORK}"));
    for minute in -2..count + 2 {
        machine.go_to(f64::from(minute * 60));
        let mut slots = SKEWS.map(|skew| minute + (skew + 59).div_euclid(60));
        random.shuffle(&mut slots);
        let start = |slot: &i32| {
            let clock = f64::from(slot * 60) + random.f64() * 5.9 - 0.9;
            fleet.run_at(clock, &options, &script).env("FAULT", random.u8(..4).to_string()).start()
        };
        let hosts: Vec<_> = slots.iter().filter(|slot| (0..count).contains(slot)).map(start).collect();
        hosts.into_iter().for_each(|host| expect(host.finish()));
        if minute % 50 == 49 || minute == count + 1 {
            let mut now: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (slot, outcome) in fleet.column("slot").into_iter().zip(fleet.outcomes()).rev() {
                now.entry(slot).or_default().push(outcome);
            }
            outcomes.extend(now);
        }
    }
    let (mut runs, labels) = (fleet.runs(), (0..count).map(|slot| fleet.label(f64::from(slot * 60))));
    runs.sort();
    assert_eq!(runs, labels.collect::<Vec<_>>());
    assert!(outcomes.keys().eq(&runs));
    assert_eq!(fleet.records().len(), count.min(100) as usize);
    fleet.assert_no_overlap();
    outcomes.into_values().collect()
}

#[test]
fn each_of_200_slots_runs_exactly_once() {
    for outcomes in simulate(200, "", "", |host| drop(host.exits(0).quietly())) {
        assert_eq!(outcomes, ["succeeded"]);
    }
}

fn each_slot_succeeds_once_after_a_kill(count: i32) {
    for outcomes in simulate(count, "--attempts 3", MORTAL, drop) {
        assert!(outcomes == ["lost", "succeeded"] || outcomes == ["failed", "succeeded"], "{outcomes:?}");
    }
}

#[test]
fn with_attempts_each_of_30_slots_succeeds_once_after_a_kill() {
    each_slot_succeeds_once_after_a_kill(30);
}

#[test]
#[ignore = "1,000 runs: cargo test --test suite schedules::simulation -- --include-ignored"]
fn with_attempts_each_of_200_slots_succeeds_once_after_a_kill() {
    each_slot_succeeds_once_after_a_kill(200);
}
