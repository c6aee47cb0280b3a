//! One spelling for each schedule.

use std::ops::RangeInclusive;

use super::Cron;

/// A field's values, and all that it could hold.
type Field<'a> = (&'a [u16], RangeInclusive<u16>);

/// Writes an expression that has the same firings. It depends only on the values and on cron's two rules for stars.
pub fn text(cron: &Cron) -> String {
    let times = pair([(&cron.minutes, 0..=59), (&cron.hours, 0..=23)], cron.is_wildcard);
    let [days, weekdays] = pair([(&cron.days, 1..=31), (&cron.weekdays, 0..=6)], !cron.is_either_day);
    let months = as_star(&(&cron.months, 1..=12)).unwrap_or_else(|| as_list(&cron.months));
    format!("{} {days} {months} {weekdays}", times.join(" "))
}

/// Writes two fields whose meaning changes if either starts with a star.
fn pair(fields: [Field; 2], needs_star: bool) -> [String; 2] {
    let mut texts =
        fields.each_ref().map(|field| as_star(field).filter(|_| needs_star).unwrap_or_else(|| as_list(field.0)));
    if needs_star && !texts.iter().any(|text| text.starts_with('*')) {
        // The star was in something like `*/20,5`. A step as long as the field stands for its first value.
        let index = usize::from(fields[0].0[0] != *fields[0].1.start());
        let (values, all) = &fields[index];
        texts[index] = format!("*/{},{}", all.len(), as_list(&values[1..])).trim_end_matches(',').into();
    }
    texts
}

fn as_star((values, all): &Field) -> Option<String> {
    let step = values.get(1)? - values[0];
    let is_star = all.clone().step_by(step.into()).eq(values.iter().copied());
    is_star.then(|| if step == 1 { "*".into() } else { format!("*/{step}") })
}

fn as_list(values: &[u16]) -> String {
    if let [first, second, _, _, .., last] = *values
        && second - first > 1
        && values.windows(2).all(|pair| pair[1] - pair[0] == second - first)
    {
        return format!("{first}-{last}/{}", second - first);
    }
    let runs = values.chunk_by(|value, next| value + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
