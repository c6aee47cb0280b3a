//! The slot comes from the host's own clock.

use harness::{Launch, Scene, binary};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::fleet::{Fleet, PERIOD, WORK};

#[test]
fn a_host_three_minutes_ahead_neither_doubles_nor_drops_a_slot() {
    let fleet = Fleet::new();
    let fire = |minute: i32| fleet.run_at(f64::from(minute) * 60.0, "--once-per minute", WORK).finish().exits(0);
    for minute in 0..6 {
        fire(minute + 3).quietly();
        fire(minute).quietly();
    }
    assert_eq!(fleet.runs(), [3, 0, 4, 1, 5, 2, 6, 7, 8].map(|minute| fleet.label(f64::from(minute) * 60.0)));
}

#[test]
fn a_start_just_before_the_minute_and_one_on_it_give_one_run() {
    let fleet = Fleet::new();
    for seconds in [59.8, 60.0] {
        fleet.run_at(seconds, "--once-per minute", WORK).finish().exits(0).quietly();
    }
    assert_eq!(fleet.runs(), [fleet.label(60.0)]);
}

#[test]
fn a_host_over_ten_minutes_off_is_told_both_times_and_claims_nothing() {
    let fleet = Fleet::new();
    for seconds in [-660.0, PERIOD + 900.0] {
        let before = Timestamp::now().as_second();
        let outcome = fleet.fire_at(seconds, "", WORK).finish().refuses(78, &fleet.label(seconds));
        let theirs: Timestamp = outcome.stderr.split("ZooKeeper's ").nth(1).unwrap()[..20].parse().unwrap();
        assert!((before..=Timestamp::now().as_second()).contains(&theirs.as_second()), "{outcome:?}");
    }
    assert_eq!((fleet.runs(), fleet.records()), (vec![], vec![]));
}

#[test]
fn a_host_nine_minutes_ahead_runs_and_a_key_needs_no_clock() {
    let fleet = Fleet::new();
    let now = Timestamp::now().duration_since(fleet.time(0.0)).as_secs_f64();
    fleet.fire_at(now + 540.0, "", WORK).finish().exits(0).quietly();
    fleet.run_at(-86_400.0, "--once k", WORK).finish().exits(0).quietly();
    assert_eq!(fleet.runs().len(), 2);
}

#[test]
fn short_slots_are_in_utc_and_long_ones_in_local_time() {
    let fleet = Fleet::new();
    // Their dates always differ.
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"] {
        let local = TimeZone::get(zone).unwrap().to_datetime(fleet.time(0.0));
        for (period, slot) in [
            ("hour", fleet.time(0.0).strftime("%FT%H:00:00Z")),
            ("day", local.strftime("%F")),
            ("week", local.strftime("%G-W%V")),
            ("month", local.strftime("%Y-%m")),
        ] {
            let mut run = fleet.command("faketime");
            run.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("TZ", zone);
            run.args(["-m", "-f", &local.strftime("%F %T").to_string()]).arg(binary());
            run.args([
                "run",
                "-p",
                &format!("{}/{zone}/{period}", fleet.path),
                "--once-per",
                period,
                "printenv",
                "ZKLOCK_SLOT",
            ]);
            run.finish().exits(0).printing(&format!("{slot}\n"));
        }
    }
}

#[test]
fn max_runtime_works_under_plain_faketime() {
    let fleet = Fleet::new();
    let run = "faketime -f +3m zklock run -p $LOCK --once-per day --max-runtime 0.2 -- sleep 20";
    fleet.shell(run).finish().refuses(124, "--max-runtime");
}

#[test]
fn an_unknown_time_zone_is_not_taken_for_utc() {
    let scene = Scene::default();
    scene.run("--once-per day", "touch ran").env("TZ", "America/New_Yrok").finish().refuses(78, "New_Yrok");
    assert!(!scene.has("ran"));
    for zone in ["", "UTC", "EST5EDT,M3.2.0,M11.1.0"] {
        scene.run("--once-per day", "true").env("TZ", zone).finish().exits(0).quietly();
    }
}

#[test]
#[ignore = "needs root"]
fn without_tz_the_systems_zone_counts_and_without_that_utc_as_root() {
    let scene = Scene::default();
    // Their dates always differ.
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago", "missing"] {
        let prepare =
            format!("mkdir -p etc; ln -sf /usr/share/zoneinfo/{zone} etc/localtime; mount -n --bind etc /etc");
        let run = format!("date +%F; zklock run -p $LOCK/{zone} --once-per day printenv ZKLOCK_SLOT; date +%F");
        let outcome = scene.shell(&format!("env -u TZ unshare --mount sh -ec '{prepare}; {run}'")).finish().exits(0);
        let [before, slot, after] = outcome.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{outcome:?}") };
        assert!([before, after].contains(&slot), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_zone_file_that_cannot_be_read_is_not_taken_for_utc_as_root() {
    // Reading the start of a process's memory fails with EIO.
    let prepare = "mkdir etc; ln -s /proc/self/mem etc/localtime; mount -n --bind etc /etc";
    let script = format!("env -u TZ unshare --mount sh -ec '{prepare}; zklock run -p $LOCK --once-per day true'");
    Scene::default().shell(&script).finish().refuses(78, "cannot read /etc/localtime");
}

#[test]
#[ignore = "needs root"]
fn utc_works_without_tzdata_as_root() {
    let run = "for TZ in UTC Etc/UTC; do export TZ; zklock run -p $LOCK --once-per day true; done";
    let script = format!("mkdir empty; unshare --mount sh -ec 'mount -n --bind empty /usr/share/zoneinfo; {run}'");
    Scene::default().shell(&script).finish().exits(0).quietly();
}
