//! `--cron`: every firing runs once, whatever the schedule, the zone and the delay.

use std::process::Command;

use harness::{Launch, Op, Proxy, Server};
use jiff::{Timestamp, ToSpan};

use super::fleet::{Fleet, WORK};
use super::time_machine::TimeMachine;

/// Returns a time in 2038, whose calendar is that of 2027. A server's clock can only be moved ahead.
pub fn in_2038(time: &str) -> Timestamp {
    format!("2038-{time}Z").parse().unwrap()
}

/// Prepares a start of [`WORK`] on a host at this time.
fn start(machine: &TimeMachine, time: Timestamp, host: &str, options: &str) -> Command {
    machine.shell_at(time, host, &format!("zklock run -p $LOCK {options} -c '{WORK}'"))
}

#[test]
fn every_firing_of_an_uneven_schedule_runs_once_and_once_per_says_what_it_drops() {
    let machine = TimeMachine::start();
    let every_45 = (0..4).flat_map(|hour| [0, 45].map(|minute| format!("01-04T0{hour}:{minute:02}")));
    let twice_a_day = ["01-08T09:00", "01-08T17:00", "01-11T09:00", "01-11T17:00"].map(String::from);
    let every_7 = ["01-12T00:49", "01-12T00:56", "01-12T01:00", "01-12T01:07"].map(String::from);
    for (cron, times) in [
        ("*/45 * * * *", every_45.collect()),
        ("0 9,17 * * 1-5", Vec::from(twice_a_day)),
        ("*/7 * * * *", every_7.into()),
    ] {
        machine.fleet.write("runs", "");
        for (count, time) in (1..).zip(times) {
            for (host, delay) in [("a", 0), ("b", 2), ("c", 200)] {
                let time = in_2038(&time) + delay.seconds();
                start(&machine, time, host, &format!("--cron '{cron}'")).finish().exits(0).quietly();
            }
            assert_eq!(machine.fleet.runs().len(), count, "{cron} at {time}");
        }
    }
    for (period, first, second) in [("45m", "02-01T00:45", "02-01T01:00"), ("day", "02-02T09:00", "02-02T17:00")] {
        let options = format!("--once-per {period}");
        start(&machine, in_2038(first), "a", &options).finish().exits(0).quietly();
        start(&machine, in_2038(second), "a", &options).finish().refuses(0, "for a run at every firing, use --cron");
    }
}

#[test]
fn cron_tz_counts_before_tz_across_a_change_of_the_clocks() {
    let machine = TimeMachine::start();
    for day in ["10-29", "10-30", "10-31", "11-01"] {
        for (job, options) in [("cron", "--cron '30 23 * * *'"), ("period", "--once-per day")] {
            let run = format!("TZ=Europe/London CRON_TZ=UTC zklock run -p $LOCK/{job} {options} printenv ZKLOCK_SLOT");
            let time = in_2038(&format!("{day}T23:30"));
            at_utc(machine.shell_at(time, "a", &run), time).finish().exits(0).printing(&format!("2038-{day}\n"));
        }
    }
    let mut unknown = machine.fleet.run("--cron @daily", WORK);
    unknown.env("CRON_TZ", "Europe/Lodnon").finish().refuses(78, "CRON_TZ=\"Europe/Lodnon\"");
}

/// Keeps a host's clock at this instant though the line sets `TZ`: libfaketime reads a date as local time.
fn at_utc(command: Command, time: Timestamp) -> Command {
    let mut fixed = Command::new(command.get_program());
    let words = command.get_args().enumerate();
    fixed.args(words.map(|(at, word)| if at == 2 { time.as_second().to_string().into() } else { word.to_owned() }));
    fixed.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    fixed.env("FAKETIME_FMT", "%s").current_dir(command.get_current_dir().unwrap());
    fixed
}

#[test]
fn a_job_at_a_fixed_time_runs_once_across_zones_and_its_records_outlast_them() {
    let machine = TimeMachine::start();
    let fire = |time: Timestamp, zone: &str| {
        start(&machine, time, zone, "--cron '0-59 9-10 * * *'").env("CRON_TZ", zone).finish().exits(0).quietly();
    };
    // London has more than 100 slots before New York comes to the first.
    (0..105).for_each(|minute| fire(in_2038("01-04T09:00") + minute.minutes(), "Europe/London"));
    fire(in_2038("01-04T14:00"), "America/New_York");
    assert_eq!(machine.fleet.runs().len(), 105);
}

#[test]
fn another_zone_or_schedule_within_the_minute_is_refused_and_named() {
    let machine = TimeMachine::start();
    let fire = |time: &str, zone: &str, options: &str| {
        start(&machine, in_2038(time), zone, options).env("CRON_TZ", zone).finish()
    };
    fire("01-04T02:00", "UTC", "--once-per day").exits(0);
    let refused = fire("01-04T02:00:03", "America/New_York", "--once-per day");
    refused.refuses(78, "day in UTC (+00), and this host has --once-per day in America/New_York (-05)");
    fire("01-04T02:00:04", "UTC", "--once-per 12h").refuses(78, "--once-per day in UTC").saying("--once-per 12h");
    fire("01-04T02:00:05", "UTC", "--cron '0 2,17 * * *'").refuses(78, "--cron '0 2,17 * * *'");
    // These are the same schedule and zone by other names.
    fire("01-04T02:00:06", "Europe/London", "--cron '0 2 * * *'").exits(0).quietly();
    assert_eq!(machine.fleet.runs().len(), 1);
    // A change of the clocks is no other zone.
    fire("03-28T00:59:30", "Europe/London", "--cron '* 0-3 * * *'").exits(0).quietly();
    fire("03-28T01:00", "Europe/London", "--cron '* 0-3 * * *'").exits(0).quietly();
    assert_eq!(machine.fleet.runs().len(), 3);
}

#[test]
fn of_two_schedules_that_both_find_their_slot_free_one_runs() {
    for has_run_before in [false, true] {
        let (fleet, proxy) = (Fleet::new(), Proxy::to(Server::shared().port));
        if has_run_before {
            fleet.run_at(-120.0, "--once-per minute", "true").finish().exits(0);
        }
        let claim = proxy.hold_back(Op::Multi, "claimant");
        let slow = fleet.run_at(0.0, &format!("-z {} --once-per day", proxy.address()), WORK).start();
        claim.await_held();
        fleet.run_at(0.0, "--once-per 12h", WORK).finish().exits(0);
        claim.release();
        slow.finish().refuses(78, "--once-per 12h");
        assert_eq!(fleet.runs().len(), 1);
    }
}

#[test]
fn a_job_that_moves_to_a_later_hour_runs_that_day_and_is_not_missed() {
    let machine = TimeMachine::start();
    start(&machine, in_2038("01-04T02:00"), "a", "--cron '0 2 * * *'").finish().exits(0);
    start(&machine, in_2038("01-04T02:00"), "b", "--cron '0 2 * * 1-5'").finish().refuses(78, "the same schedule");
    for host in ["a", "b"] {
        start(&machine, in_2038("01-04T14:00"), host, "--cron '0 14 * * *'").finish().exits(0).quietly();
    }
    assert_eq!(machine.fleet.runs(), ["2038-01-04"; 2]);
    machine.shell_at(in_2038("01-05T13:00"), "a", "zklock check $LOCK").finish().exits(0);
    // A week's label sorts before those of its days.
    start(&machine, in_2038("01-05T13:30"), "a", "--cron '30 13 * * 2'").finish().exits(0);
    machine.shell_at(in_2038("01-12T13:00"), "a", "zklock check $LOCK").finish().exits(0);
    machine.shell_at(in_2038("01-12T13:41"), "a", "zklock check $LOCK").finish().exits(2);
}

#[test]
fn a_bad_expression_names_its_field_and_never_shows_a_pasted_command() {
    let fleet = Fleet::new();
    for (cron, cause) in [("0 25 * * *", "hour"), ("0 0 30 2 *", "never fires"), ("0 2 * * * dump -phunter2", "--cron")]
    {
        let outcome = fleet.zklock("run -p $LOCK --cron").args([cron, "true"]).finish().refuses(64, cause);
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
}

#[test]
fn attempts_work_with_cron() {
    let fleet = Fleet::new();
    for status in [7, 7, 0] {
        fleet.run_at(0.0, "--cron @hourly --attempts 2", "exit 7").finish().exits(status).quietly();
    }
}
