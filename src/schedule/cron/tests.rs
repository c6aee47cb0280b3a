use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::select;

use super::model::{Daemon, MONTHS, WEEKDAYS};
use super::*;
use crate::schedule::record::is_slot;
use crate::schedule::slot::Period;

/// Lists the slots that were due at or before an instant, newest first.
fn slots_back_from(cron: &Cron, instant: Timestamp, zone: &TimeZone) -> impl Iterator<Item = CronSlot> {
    let slot_at = |instant| cron.slot(instant - EARLY_START, zone).ok();
    std::iter::successors(slot_at(instant), move |later| slot_at(later.due_at - firings::SECOND))
}

// Rules in POSIX form, so that the tests need no time zone database.
const UTC: &str = "UTC0";
const LONDON: &str = "GMT0BST,M3.5.0/1,M10.5.0";
const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
const ZONES: [&str; 8] = [
    LONDON,
    NEW_YORK,
    // Lord Howe changes by half an hour, and Troll by two.
    "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
    "<+00>0<+02>-2,M3.5.0/1,M10.5.0/3",
    // Nuuk skips the hour before midnight, Santiago the hour after it, and Havana also repeats that one.
    "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
    "<-04>4<-03>,M9.1.6/24,M4.1.6/24",
    "CST5CDT,M3.2.0/0,M11.1.0/1",
    // Kolkata.
    "IST-5:30",
];

static DAEMONS: LazyLock<Vec<Daemon>> =
    LazyLock::new(|| ZONES.iter().map(|rule| Daemon::run(zone(rule), 2028)).collect());

fn zone(rule: &str) -> TimeZone {
    TimeZone::posix(rule).unwrap()
}

fn cron(expression: &str) -> Cron {
    expression.parse().unwrap_or_else(|error| panic!("{expression}: {error}"))
}

fn slot(expression: &str, start: &str, rule: &str) -> CronSlot {
    cron(expression).slot(start.parse().unwrap(), &zone(rule)).unwrap()
}

/// Generates a field, whose values lean towards `likely`.
fn field(lowest: usize, highest: usize, names: &'static str, likely: &'static [usize]) -> BoxedStrategy<String> {
    let value = move || prop_oneof![lowest..=highest, select(likely)];
    let item = (0..8, value(), value(), prop_oneof![4 => 1..8, 2 => 8..70, 1 => Just(86_400)], any::<bool>());
    let item = item.prop_map(move |(form, one, other, step, is_named)| {
        let word = |value: usize| {
            let name = names.split_whitespace().nth(value - lowest).filter(|_| is_named);
            name.map_or(value.to_string(), str::to_uppercase)
        };
        let range = format!("{}-{}", word(one.min(other)), word(one.max(other)));
        match form {
            0 => "*".into(),
            1 => format!("*/{step}"),
            2 => range,
            3 => format!("{range}/{step}"),
            _ => word(one),
        }
    });
    prop_oneof![item.clone(), prop::collection::vec(item, 1..4).prop_map(|items| items.join(","))].boxed()
}

fn expressions() -> impl Strategy<Value = String> {
    let often_star = |field| prop_oneof![3 => Just("*".to_owned()), 2 => field];
    let fields = [
        field(0, 59, "", &[0, 15, 30, 45, 59]),
        field(0, 23, "", &[0, 1, 2, 3, 23]),
        often_star(field(1, 31, "", &[1, 26, 29, 31])).boxed(),
        often_star(field(1, 12, MONTHS, &[2, 3, 10])).boxed(),
        often_star(field(0, 7, WEEKDAYS, &[0, 6, 7])).boxed(),
    ];
    fields.prop_map(|fields| fields.join(" "))
}

/// Checks the firings next to each change of the clock, and about `samples` others, against the model's.
fn assert_agrees(expression: &str, daemon: &Daemon, samples: usize) {
    let mut firings = daemon.starts(expression);
    firings.dedup();
    let cron = match expression.parse::<Cron>() {
        Ok(cron) => cron,
        Err(error) => return assert!(firings.is_empty() && error.contains("never fires"), "{expression}: {error}"),
    };
    let zone = if cron.needs_zone() { &daemon.zone } else { &TimeZone::UTC };
    let mut chosen: Vec<_> = (0..firings.len()).step_by(firings.len() / samples + 1).collect();
    for &change in &daemon.clock_changes {
        let index_at = |hours| firings.partition_point(|&at| at < change + SignedDuration::from_hours(hours));
        chosen.extend(index_at(-2).saturating_sub(2)..index_at(2) + 1);
    }
    for index in chosen {
        let Some(&[due_at, next]) = firings.get(index..index + 2) else { continue };
        let context = format!("'{expression}' at {due_at} in {:?}", daemon.zone);
        let found = cron.slot(due_at, zone).unwrap();
        assert_eq!((found.due_at, found.slot.ends_at), (due_at, next), "{context}");
        let near_change = daemon.clock_changes.iter().map(|&change| change + SignedDuration::from_mins(10));
        let (earliest, last) = (due_at - EARLY_START, next - EARLY_START - SignedDuration::from_millis(1));
        for start in near_change.filter(|start| (due_at..last).contains(start)).chain([earliest, last]) {
            assert_eq!(cron.slot(start, zone).unwrap(), found, "{context}, started at {start}");
        }
        let back: Vec<_> = slots_back_from(&cron, next, zone).take(2).collect();
        assert_eq!((back[0].due_at, &back[1]), (next, &found), "{context}");
        let (label, next_label) = (&found.slot.label, &back[0].slot.label);
        assert!(is_slot(label) && label < next_label, "{context}: {label}, then {next_label}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn each_firing_has_a_slot_of_its_own_that_all_its_starts_share(text in expressions(), index in 0..ZONES.len()) {
        assert_agrees(&text, &DAEMONS[index], 12);
    }

    #[test]
    fn the_canonical_text_reads_back_as_the_same_schedule(text in expressions()) {
        let parts = |cron: Cron| {
            (cron.minutes, cron.hours, cron.days, cron.months, cron.weekdays, cron.is_wildcard, cron.is_either_day)
        };
        if let Ok(first) = text.parse::<Cron>() {
            prop_assert_eq!(parts(cron(&first.to_string())), parts(first));
        }
    }

    #[test]
    fn any_text_gives_a_slot_or_a_printable_error(text in "((\\*|[0-9]{1,2}|sun|jul|[-,/~?#L+@é\x1b]){1,3} ){4,6}") {
        match text.parse::<Cron>() {
            Ok(cron) => prop_assert!(cron.slot(Timestamp::UNIX_EPOCH, &zone(LONDON)).is_ok()),
            Err(error) => prop_assert!(!error.contains(char::is_control)),
        }
    }
}

#[test]
fn awkward_schedules_agree_with_the_model_in_every_zone() {
    let on_changes = ["30 23 * * sat", "0,30 2 * * *", "0 2,3 * * *", "0-30/15 1 * * *", "45 * * * *", "0 */24 * * *"];
    for expression in on_changes.into_iter().chain(["*/45 * * * *", "0 0 */2 * 1", "0 0 1 * */2", "*/30 0-2 * * 0"]) {
        DAEMONS.iter().for_each(|daemon| assert_agrees(expression, daemon, 4));
    }
}

#[test]
fn spellings_of_one_schedule_have_one_text() {
    for (canonical, spellings) in [
        (
            "0 0 * * *",
            &["@daily", " @Midnight\r\n", "\u{feff}00\t0  * * *", "-0 0 1-31 JAN-dec 1", "0 0 */1 * 0-7"][..],
        ),
        ("0 0 * * 0", &["@weekly", "0 0 * * 7", "0 0 * * Sun", "0 0 * * 0-sun", "0 0 * * */7"]),
        ("0 * * * *", &["@hourly", "*/60 * * * *", "*/86400 * * * *"]),
        ("0 0 1 * *", &["@monthly"]),
        ("0 0 1 1 *", &["@yearly", "@annually"]),
        ("*/15 * * * *", &["45,0,15,30 * * * *", "0-59/15 */1 * * *"]),
        ("0 9,17 * * 1-5", &["0 17,09 * * mon-FRI", "0 9-17/8 * * 1,2,3,4,5"]),
        ("0 0 * * 0,5-6", &["0 0 * * fri-sun", "0 0 * * 5-0", "0 0 * * 5-7"]),
        ("5-55/10 * * * *", &["5,15,25,35,45,55 * * * *"]),
        // A star changes what these mean.
        ("0 0-23 * * *", &[]),
        ("0 0 1-31/2 * 1", &[]),
        ("0 0 */2 * 1", &[]),
        ("*/60,5,30 2 * * *", &["*/30,5 2 * * *"]),
    ] {
        for spelling in spellings.iter().chain([&canonical]) {
            assert_eq!(cron(spelling).to_string(), canonical, "{spelling}");
        }
    }
}

#[test]
fn a_refusal_names_the_cause() {
    for (expression, cause) in [
        ("", "minute field is missing"),
        ("0 2 * *", "day of week field is missing"),
        ("@reboot", "--once KEY"),
        ("@fortnightly", "@weekly"),
        ("@daily backup secret", "nothing after it"),
        ("0 2 * * * backup secret", "user or command"),
        ("0 0 2 * * *", "seconds or years"),
        ("0 0 2 ? * MON 2030", "seconds or years"),
        ("60 * * * *", "minute field '60'"),
        ("*/0 * * * *", "minute field"),
        ("5/10 * * * *", "minute field"),
        ("1,,2 * * * *", "minute field"),
        ("0~30 * * * *", "random"),
        ("0 22-2 * * *", "hour field '22-2'"),
        ("0 0 0 * *", "day of month field"),
        ("0 0 * mon *", "bad month field"),
        ("0 0 * * monday", "day of week field"),
        ("0 0 * * 8", "day of week field"),
        ("0 0 1 * +1", "day of week field"),
        ("0 0 L * *", "Quartz"),
        ("0 0 15W * *", "Quartz"),
        ("0 0 ? * 1", "Quartz"),
        ("0 0 * * 5#2", "Quartz"),
        ("0 0 30 2 *", "never fires: the day of month '30'"),
        ("0 0 31 apr,jun */2", "never fires"),
        (&"1,".repeat(501), "at most 1000 bytes"),
    ] {
        let error = expression.parse::<Cron>().unwrap_err();
        assert!(error.contains(cause) && !error.contains("secret"), "{expression}: {error}");
    }
}

#[test]
fn a_rare_firing_is_found_years_away() {
    for (expression, due_at, ends_at) in [
        ("0 0 29 2 *", "2024-02-29T05:00:00Z", "2028-02-29T05:00:00Z"),
        ("*/30 0 29 2 */7", "2004-02-29T05:30:00Z", "2032-02-29T05:00:00Z"),
        ("0 0 30 2 mon", "2027-02-22T05:00:00Z", "2028-02-07T05:00:00Z"),
    ] {
        let found = slot(expression, "2027-07-01T00:00Z", NEW_YORK);
        assert_eq!([found.due_at.to_string(), found.slot.ends_at.to_string()], [due_at, ends_at]);
    }
}

#[test]
fn a_fixed_time_has_one_label_in_every_zone() {
    for (expression, label) in [("0 2 * * *", "2027-01-04"), ("0 2,17 * * 1-5", "2027-01-04T02:00:00")] {
        assert_eq!(slot(expression, "2027-01-04T02:00Z", UTC).slot.label, label);
        assert_eq!(slot(expression, "2027-01-04T02:00-05:00", NEW_YORK).slot.label, label);
    }
}

#[test]
fn a_schedule_shares_its_labels_with_the_period_that_it_replaces() {
    for (expression, period) in [
        ("* * * * *", "minute"),
        ("*/5 9-17 * * 1-5", "5m"),
        ("7-59/15 * * * *", "15m"),
        ("*/20 * * * *", "20m"),
        ("17 * * * *", "hour"),
        ("10 */6 * * *", "6h"),
        ("30 1,13 * * *", "12h"),
        ("30 23 * * 1-5", "day"),
        ("47 6 * * 7", "week"),
        ("52 6 15 * *", "month"),
    ] {
        let period = period.parse::<Period>().unwrap();
        for zone in [NEW_YORK, "IST-5:30", "<+0545>-5:45"].map(zone) {
            for found in slots_back_from(&cron(expression), "2027-01-04T00:00Z".parse().unwrap(), &zone).take(30) {
                let expected = period.slot(found.due_at, &zone).unwrap();
                assert_eq!(found.slot.label, expected.label, "{expression}");
            }
        }
    }
}

#[test]
fn fixed_times_that_fall_on_one_jump_share_the_slot_of_the_last() {
    for (expression, label) in [("0,30 2 * * *", "2027-03-14T02:30:00"), ("0 2,3 * * *", "2027-03-14T03:00:00")] {
        for start in ["2027-03-14T03:00:01-04:00", "2027-03-14T03:00:11-04:00"] {
            assert_eq!(slot(expression, start, NEW_YORK).slot.label, label);
        }
    }
}

#[test]
fn frequent_schedules_need_no_zone() {
    let needs_zone = ["* * * * *", "*/5 * * * *", "7-59/15 * * * *", "*/10 * * * *", "@hourly", "* * * * 1"];
    assert_eq!(needs_zone.map(|text| cron(text).needs_zone()), [false, false, false, true, true, true]);
}
