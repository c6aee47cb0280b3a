//! The two versions exclude each other, nest in each other, and list and break each other's locks.

use harness::{ALONE, Launch, STUBBORN, Signal, before_expiry, step};

use crate::kinds::stage::Stage;
use crate::schedules::fleet::Fleet;

in_both_orders!(
    a_holder_of_each_kind_keeps_the_other_out,
    a_holder_of_another_layout_is_waited_for,
    readers_share_and_do_not_overtake_a_writer,
    a_semaphore_counts_the_holders_of_both,
    a_mixed_queue_is_served_in_order_with_rising_tokens,
    runs_that_race_never_overlap,
    every_one_of_several_paths_is_held,
    a_killed_holders_job_is_dead_before_the_other_starts,
    a_nested_run_uses_the_lock_and_token_of_its_job,
    nested_runs_of_both_take_turns,
    a_cycle_of_nested_runs_is_found,
    break_stops_the_others_job,
    break_with_force_takes_the_lock_from_a_stopped_holder,
    both_list_the_same,
);

/// The options of a holder, and of a run that must wait for it.
const CONFLICTS: [(&str, &str); 11] = [
    ("-x", "-x"),
    ("-x", "-s"),
    ("-x", "--limit 2"),
    ("-s", "-x"),
    ("-s", "--limit 2"),
    ("--limit 2", "-x"),
    ("--limit 2", "-s"),
    ("--limit 1", "--limit 1"),
    ("--layout sequence", "--layout sequence"),
    ("--layout sibling", "--layout sibling"),
    ("--layout single", "--layout single"),
];

/// The options for an exclusive lock in each layout. `single` is first, as it needs a path that does not exist.
const LAYOUTS: [&str; 4] = ["--layout single", "--layout universal", "--layout sequence", "--layout sibling"];

/// Removes the lock's directory, which would keep a `single` run waiting until the server removes it.
fn clear(fleet: &Fleet) {
    before_expiry("the earlier runs have left no node", || fleet.ephemerals().is_empty());
    fleet.nodes().delete(fleet.root());
}

#[track_caller]
fn assert_waits(first: &Fleet, second: &Fleet, (held, wanted): (&str, &str)) {
    clear(first);
    let holder = first.hold(held);
    assert!(!second.admits(wanted), "{wanted} ran beside {held}");
    let waiter = second.block(wanted);
    assert!(!waiter.has_started(), "{wanted} ran beside {held}");
    holder.release();
    waiter.release();
}

fn a_holder_of_each_kind_keeps_the_other_out(first: &Fleet, second: &Fleet) {
    CONFLICTS.into_iter().for_each(|conflict| assert_waits(first, second, conflict));
}

fn a_holder_of_another_layout_is_waited_for(first: &Fleet, second: &Fleet) {
    let [single, universal, sequence, _] = LAYOUTS;
    for conflict in [(universal, sequence), (sequence, universal), (single, universal), (single, sequence)] {
        assert_waits(first, second, conflict);
    }
}

fn readers_share_and_do_not_overtake_a_writer(first: &Fleet, second: &Fleet) {
    let (readers, writer) = ([first.hold("-s"), second.hold("-n -s")], first.block("-x"));
    assert!(!second.admits("-s"));
    for reader in readers {
        assert!(!writer.has_started());
        reader.release();
    }
    writer.release();
}

fn a_semaphore_counts_the_holders_of_both(first: &Fleet, second: &Fleet) {
    let earlier = first.hold("--limit 2");
    second.run("--limit 3", "true").finish().refuses(78, "--limit 2");
    let _later = second.hold("-n --limit 2");
    assert!(!first.admits("--limit 2") && !second.admits("--limit 2"));
    let waiter = second.block("--limit 2");
    earlier.release();
    waiter.release();
}

fn a_mixed_queue_is_served_in_order_with_rising_tokens(first: &Fleet, second: &Fleet) {
    for layout in &LAYOUTS[1..] {
        first.write("log", "");
        let holder = first.hold(layout);
        let join = |(fleet, number): (&Fleet, u64)| {
            let job = format!("{ALONE}; echo {number} $ZKLOCK_TOKEN >>log");
            fleet.run(&format!("-v {layout}"), &job).start_until(step::WAITING)
        };
        let waiters = [(second, 1), (first, 2), (second, 3), (first, 4)].map(join);
        holder.release();
        waiters.into_iter().for_each(|waiter| drop(waiter.finish().exits(0)));
        let numbers: Vec<u64> = first.read("log").split_whitespace().map(|word| word.parse().unwrap()).collect();
        let (order, tokens): (Vec<_>, Vec<_>) = numbers.chunks(2).map(|pair| (pair[0], pair[1])).unzip();
        assert_eq!(order, [1, 2, 3, 4], "{layout}");
        assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{layout}: {tokens:?}");
    }
    first.assert_no_overlap();
}

fn runs_that_race_never_overlap(first: &Fleet, second: &Fleet) {
    first.write("job", format!("{ALONE}; sleep 0.02"));
    for layout in LAYOUTS {
        let script = format!("for _ in 1 2 3 4 5; do zklock run -p $LOCK {layout} sh job || exit; done");
        for host in [first, second, first, second].map(|fleet| fleet.shell(&script).start()) {
            host.finish().exits(0).quietly();
        }
    }
    first.assert_no_overlap();
}

fn every_one_of_several_paths_is_held(first: &Fleet, second: &Fleet) {
    for layout in LAYOUTS {
        let holder = first.hold(&format!("{layout} -p $LOCK-b"));
        for paths in ["-p $LOCK", "-p $LOCK-b", "-p $LOCK-free -p $LOCK-b"] {
            second.zklock(&format!("run -n {layout} {paths} true")).finish().exits(1);
        }
        // Opposite orders would deadlock if either version took its paths one by one.
        let waiters = [(second, "-p $LOCK-b -p $LOCK"), (first, "-p $LOCK -p $LOCK-b")]
            .map(|(fleet, paths)| fleet.zklock(&format!("run -v {layout} {paths} true")).start_until(step::WAITING));
        holder.release();
        waiters.into_iter().for_each(|waiter| drop(waiter.finish().exits(0)));
    }
}

fn a_killed_holders_job_is_dead_before_the_other_starts(first: &Fleet, second: &Fleet) {
    for layout in LAYOUTS {
        let holder = first.run(layout, &format!("{ALONE}; {STUBBORN}")).start();
        first.await_file("stubborn");
        let next = second.run(&format!("-v {layout}"), &format!("{ALONE}; rm stubborn")).start_until(step::WAITING);
        holder.signal(Signal::SIGKILL);
        before_expiry("the lock has passed on", || !next.is_running());
        next.finish().exits(0);
    }
    first.assert_no_overlap();
}

/// Returns the start of a shell line that runs this fleet's zklock, whichever is on the PATH.
fn run_of(fleet: &Fleet) -> String {
    format!("'{}' run", fleet.binary().display())
}

fn a_nested_run_uses_the_lock_and_token_of_its_job(first: &Fleet, second: &Fleet) {
    first.write("tell", "echo $ZKLOCK_TOKEN");
    for options in LAYOUTS.into_iter().chain(["-s", "--limit 1"]) {
        let [inner, innermost] = [second, first].map(|fleet| format!("{} -n -p $LOCK {options}", run_of(fleet)));
        let job = format!("sh tell; {inner} sh tell; {inner} {innermost} sh tell");
        let tokens = first.run(options, &job).finish().exits(0).quietly().stdout;
        assert_eq!(tokens.lines().collect::<Vec<_>>(), [tokens.lines().next().unwrap(); 3], "{options}");
    }
    first.run("-s", &format!("{} -p $LOCK -x true", run_of(second))).finish().refuses(64, "would never end");
}

fn nested_runs_of_both_take_turns(first: &Fleet, second: &Fleet) {
    for (holder, rival) in [(first, second), (second, first)] {
        // The rival runs while the holder's job does, but is no part of that job.
        first.write("holding", ": >started; read -r _ <gate; rm started");
        let (holder, rival) = (run_of(holder), run_of(rival));
        let job = format!(
            "{holder} -p $LOCK sh holding & until [ -e started ]; do sleep 0.02; done
            {rival} -n -p $LOCK true; echo $?; echo >gate; wait; {rival} -n -p $LOCK true; echo $?"
        );
        first.run("", &job).finish().exits(0).printing("1\n0\n");
    }
}

fn a_cycle_of_nested_runs_is_found(first: &Fleet, second: &Fleet) {
    let begin = |fleet: &Fleet, held: &str, wanted: &str| {
        let job = format!("mkfifo {held}; read -r _ <{held}; zklock run -v -E 9 -p $LOCK-{wanted} true");
        let run = fleet.zklock(&format!("run -p $LOCK-{held} sh -c")).arg(job).start();
        fleet.await_file(held);
        run
    };
    let (earlier, later) = (begin(first, "a", "b"), begin(second, "b", "a"));
    first.write("a", "\n");
    earlier.await_step(step::WAITING);
    first.write("b", "\n");
    // Either may be the one that sees the cycle.
    let outcomes = [later.finish(), earlier.finish()];
    assert!(outcomes.iter().all(|outcome| matches!(outcome.status.code(), Some(0 | 9))), "{outcomes:#?}");
    outcomes.into_iter().find(|outcome| !outcome.status.success()).expect("one gives way").saying("deadlock");
}

fn break_stops_the_others_job(first: &Fleet, second: &Fleet) {
    // `break` refuses the single layout.
    for options in LAYOUTS[1..].iter().chain(&["-s", "--limit 2"]) {
        let (holder, breaker) = (first.hold(options), second.zklock("break $LOCK").start());
        let asker = format!("pid {})", breaker.pid());
        let said = breaker.finish().exits(0).stdout;
        assert!(said.contains(&format!("pid {}) stopped", holder.process.pid())), "{options}: {said}");
        holder.process.finish().refuses(75, "broken by").saying(&asker);
    }
}

fn break_with_force_takes_the_lock_from_a_stopped_holder(first: &Fleet, second: &Fleet) {
    for layout in &LAYOUTS[1..] {
        let (holder, waiter) = (first.hold(&format!("{layout} --kill-after 0")), second.block(layout));
        holder.process.signal(Signal::SIGSTOP);
        second.zklock("break $LOCK --force").finish().exits(0);
        before_expiry("the waiter holds", || waiter.has_started());
        holder.process.signal(Signal::SIGCONT);
        holder.process.finish().exits(75);
        waiter.release();
    }
}

fn both_list_the_same(first: &Fleet, second: &Fleet) {
    // These are the keys of 0.1.0, but for `held_since`, which a holder may set at any moment.
    const KEYS: &str = "path state mode limit layout client host pid user program note queued_at";
    for (held, wanted) in CONFLICTS {
        clear(first);
        let (holder, waiter) = (first.hold(&format!("{held} --note why")), second.block(wanted));
        let mut expected = vec![format!("holding {} zklock sh why", holder.process.pid())];
        // A waiter in the single layout has no node.
        expected.extend((!held.contains("single")).then(|| format!("waiting {} zklock sh null", waiter.process.pid())));
        assert_eq!(second.rows("state pid client program note"), expected, "{held}");
        assert_eq!(second.rows(KEYS), first.rows(KEYS), "{held}");
        holder.release();
        waiter.release();
    }
}
