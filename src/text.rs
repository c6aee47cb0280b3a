//! Text from users and from ZooKeeper, made safe to show.

use std::borrow::Borrow;
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

/// Tells whether a terminal would obey the character: controls, line separators and changes of direction.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Cuts text to a number of terminal columns, marking the cut.
pub fn clip(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    // A string's width is not the sum of its characters': a selector can widen the one before it.
    let ends: Vec<_> = text.char_indices().map(|(end, _)| end).collect();
    match ends.partition_point(|&end| text[..end].width() < columns) {
        0 => String::new(),
        fitting => format!("{}…", &text[..ends[fitting - 1]]),
    }
}

/// Cuts out of the middle, and keeps more of the end than of the start.
pub fn clip_middle(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let start = clip(text, columns / 3);
    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
    let too_wide = starts.partition_point(|&at| start.width() + text[at..].width() > columns);
    start + starts.get(too_wide).map_or("", |&at| &text[at..])
}

/// Lists the first items, and counts the rest: `a, b, and 3 more`.
pub fn first_few(items: &[impl Borrow<str>], shown: usize) -> String {
    match items.split_at(items.len().min(shown)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{}, and {} more", first.join(", "), rest.len()),
    }
}

/// Words a duration for people, in its two largest units: `3h 2m`.
pub fn in_words(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{}ms", span.as_millis()),
        s @ 1..60 => format!("{s}s"),
        s @ 60..3_600 => two_units(s / 60, 'm', s % 60, 's'),
        s @ 3_600..86_400 => two_units(s / 3_600, 'h', s / 60 % 60, 'm'),
        s => two_units(s / 86_400, 'd', s / 3_600 % 24, 'h'),
    }
}

fn two_units(large: u64, large_unit: char, small: u64, small_unit: char) -> String {
    if small == 0 { format!("{large}{large_unit}") } else { format!("{large}{large_unit} {small}{small_unit}") }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn printable_text_has_nothing_that_a_terminal_obeys(text in "(.|[\0-\x1f\u{7f}-\u{9f}\u{2028}-\u{202e}]){0,30}") {
            prop_assert!(!printable(&text).contains(is_active));
        }

        #[test]
        fn clipped_text_fits_and_keeps_its_ends(text in "(a|é|界|❤\u{fe0f}|e\u{301}){0,20}", columns in 0..30usize) {
            let clipped = clip(&text, columns);
            prop_assert!(clipped.width() <= columns && text.starts_with(clipped.trim_end_matches('…')));
            prop_assert_eq!(clipped == text, text.width() <= columns);
            let clipped = clip_middle(&text, columns);
            prop_assert!(clipped.width() <= columns && text.ends_with(clipped.rsplit('…').next().unwrap()));
        }
    }

    #[test]
    fn a_long_list_is_cut_and_the_rest_is_counted() {
        let lists = [0, 2, 3].map(|length| first_few(&["a", "b", "c"][..length], 2));
        assert_eq!(lists, ["", "a, b", "a, b, and 1 more"]);
    }

    #[test]
    fn a_duration_keeps_its_two_largest_units() {
        let words = [0, 59, 60, 61, 3_599, 3_720, 90_000].map(|seconds| in_words(Duration::from_secs(seconds)));
        assert_eq!(words, ["0ms", "59s", "1m", "1m 1s", "59m 59s", "1h 2m", "1d 1h"]);
    }
}
