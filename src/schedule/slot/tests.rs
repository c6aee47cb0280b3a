use std::collections::BTreeSet;

use jiff::civil::{Date, date};
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

// Rules in POSIX form, so that the tests need no time zone database.
const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
const KOLKATA: &str = "IST-5:30";
const ADELAIDE: &str = "ACST-9:30ACDT,M10.1.0,M4.1.0/3";
const CHATHAM: &str = "<+1245>-12:45<+1345>,M9.5.0/2:45,M4.1.0/3:45";
/// Skips and repeats the hour after midnight.
const HAVANA: &str = "CST5CDT,M3.2.0/0,M11.1.0/1";
/// Goes back across midnight.
const SANTIAGO: &str = "<-04>4<-03>,M9.1.6/24,M4.1.6/24";
/// Changes by half an hour.
const LORD_HOWE: &str = "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0";
const ZONES: [&str; 9] = ["UTC0", NEW_YORK, BERLIN, KOLKATA, ADELAIDE, CHATHAM, HAVANA, SANTIAGO, LORD_HOWE];

const SECOND: SignedDuration = SignedDuration::from_secs(1);
const MS: SignedDuration = SignedDuration::from_millis(1);

fn zone(rule: &str) -> TimeZone {
    TimeZone::posix(rule).unwrap()
}

fn slot(period: &str, start: Timestamp, rule: &str) -> Slot {
    period.parse::<Period>().unwrap().slot(start, &zone(rule)).unwrap()
}

fn days_of(year: i16) -> impl Iterator<Item = Date> {
    date(year, 1, 1).series(1.day()).take_while(move |day| day.year() == year)
}

/// Generates a zone, and an instant within hours of its next change of offset or of a month's end.
fn awkward_instants() -> impl Strategy<Value = (&'static str, Timestamp)> {
    (select(&ZONES[..]), 2020..2040_i16, 1..=12_i8, any::<bool>(), -3 * HOUR_MS..3 * HOUR_MS).prop_map(
        |(rule, year, month, at_change, ms)| {
            let month_begins = zone(rule).to_timestamp(date(year, month, 1).into()).unwrap();
            let change = zone(rule).following(month_begins).next().map(|change| change.timestamp());
            (rule, change.filter(|_| at_change).unwrap_or(month_begins) + SignedDuration::from_millis(ms))
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_instant_has_one_slot_which_lasts_until_the_next((rule, start) in awkward_instants()) {
        for period in ["10s", "minute", "15m", "hour", "90m", "2h", "8h", "day", "week", "month"] {
            let ours = slot(period, start, rule);
            let next_begins = ours.ends_at - SECOND;
            prop_assert!(start < next_begins, "{period}: {ours:?}");
            prop_assert_eq!(&slot(period, next_begins - MS, rule).label, &ours.label);
            prop_assert_ne!(&slot(period, next_begins, rule).label, &ours.label);
            prop_assert!(crate::schedule::record::is_slot(&ours.label));
        }
    }

    #[test]
    fn slots_of_up_to_an_hour_ignore_the_zone((rule, start) in awkward_instants()) {
        for period in ["100ms", "minute", "20m", "hour"] {
            prop_assert_eq!(slot(period, start, rule), slot(period, start, "UTC0"));
        }
    }

    /// A time that is skipped fires at the change; one that is repeated may fire at both readings.
    #[test]
    fn a_daily_schedule_gets_each_day_once(
        rule in select(&ZONES[..]), year in 2020..2040_i16, hour in select(&[0, 1, 2, 3, 12, 23][..]), minute in 0..60_i8,
    ) {
        let zone = zone(rule);
        for day in days_of(year) {
            let readings = zone.to_ambiguous_timestamp(day.at(hour, minute, 0, 0));
            let (earlier, later) = (readings.earlier().unwrap(), readings.later().unwrap());
            let is_skipped = matches!(readings.offset(), AmbiguousOffset::Gap { .. });
            let first = if is_skipped { zone.following(earlier).next().unwrap().timestamp() } else { earlier };
            for fired in [first, later] {
                let slot = Period::Every(DAY_MS).slot(fired, &zone).unwrap();
                prop_assert_eq!(slot.label, day.to_string());
            }
        }
    }

    #[test]
    fn an_hourly_schedule_gets_each_hour_once((rule, start) in awkward_instants(), minute in 0..60_i8) {
        prop_assume!(rule != LORD_HOWE, "its firings are not an hour apart");
        let (zone, start) = (zone(rule), Timestamp::from_second(start.as_second() / 60 * 60).unwrap());
        let minutes = (-360..360).map(|minutes| start + SignedDuration::from_mins(minutes));
        let firings = minutes.filter(|&instant| zone.to_datetime(instant).minute() == minute);
        let slots: Vec<_> = firings.map(|fired| slot("hour", fired, rule)).collect();
        prop_assert_eq!(slots.len(), 12);
        for pair in slots.windows(2) {
            prop_assert_eq!(&pair[1].label, &pair[0].ends_at.to_string());
        }
    }

    #[test]
    fn weekly_and_monthly_schedules_get_a_new_slot_each_time(
        rule in select(&ZONES[..]), year in 2020..2040_i16, weekday in 1..=7_i8, hour in select(&[0, 2, 23][..]),
    ) {
        let days = || days_of(year).chain(days_of(year + 1));
        let weekly: Vec<_> = days().filter(|day| day.weekday().to_monday_one_offset() == weekday).collect();
        let firsts: Vec<_> = days().filter(|day| day.day() == 1).collect();
        let lasts: Vec<_> = days().filter(|day| *day == day.last_of_month()).collect();
        for (period, days) in [("week", weekly), ("month", firsts), ("month", lasts)] {
            let fired = |day: &Date| zone(rule).to_timestamp(day.at(hour, 0, 0, 0)).unwrap();
            let slots: Vec<_> = days.iter().map(|day| slot(period, fired(day), rule)).collect();
            prop_assert_eq!(slots.iter().map(|slot| &slot.label).collect::<BTreeSet<_>>().len(), days.len());
            for pair in slots.windows(2) {
                prop_assert_eq!(&slot(period, pair[0].ends_at, rule), &pair[1]);
            }
        }
    }
}

#[test]
fn labels_and_ends_at_known_instants() {
    for (period, rule, start, label, ends_at) in [
        ("minute", BERLIN, "2027-01-02T03:04:58.9Z", "2027-01-02T03:04:00Z", "2027-01-02T03:05:00Z"),
        ("minute", BERLIN, "2027-01-02T03:04:59Z", "2027-01-02T03:05:00Z", "2027-01-02T03:06:00Z"),
        ("2s", BERLIN, "2027-01-02T03:04:01.79Z", "2027-01-02T03:04:00Z", "2027-01-02T03:04:02Z"),
        ("2s", BERLIN, "2027-01-02T03:04:01.8Z", "2027-01-02T03:04:02Z", "2027-01-02T03:04:04Z"),
        ("hour", KOLKATA, "2027-01-02T03:30:00Z", "2027-01-02T03:00:00Z", "2027-01-02T04:00:00Z"),
        ("6h", KOLKATA, "2027-01-02T03:30:00Z", "2027-01-02T06:00:00", "2027-01-02T06:30:00Z"),
        ("2h", NEW_YORK, "2027-03-14T06:30:00Z", "2027-03-14T00:00:00", "2027-03-14T07:00:00Z"),
        ("2h", NEW_YORK, "2027-03-14T07:00:00Z", "2027-03-14T02:00:00", "2027-03-14T08:00:00Z"),
        ("day", NEW_YORK, "2027-11-07T04:00:00Z", "2027-11-07", "2027-11-08T05:00:00Z"),
        ("24h", BERLIN, "2027-01-01T22:59:59.5Z", "2027-01-02", "2027-01-02T23:00:00Z"),
        ("week", "UTC0", "2027-01-03T12:00:00Z", "2026-W53", "2027-01-04T00:00:00Z"),
        ("week", "UTC0", "2024-12-30T00:00:00Z", "2025-W01", "2025-01-06T00:00:00Z"),
        ("month", "UTC0", "2028-02-29T23:59:58Z", "2028-02", "2028-03-01T00:00:00Z"),
    ] {
        let expected = Slot { label: label.into(), ends_at: ends_at.parse().unwrap() };
        assert_eq!(slot(period, start.parse().unwrap(), rule), expected, "{period} at {start}");
    }
}

/// Records compare periods as text.
#[test]
fn a_period_has_one_spelling() {
    for (text, spelling) in [("60", "minute"), ("1h", "hour"), ("1d", "day"), ("Week", "week"), ("90m", "1h 30m")] {
        assert_eq!(text.parse::<Period>().unwrap().to_string(), spelling);
    }
}
