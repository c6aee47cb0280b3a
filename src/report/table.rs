//! Aligned columns: fitted and coloured on a terminal, whole and plain elsewhere.

use std::io::{IsTerminal, stdout};
use std::iter::repeat_n;

use clap::builder::styling::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::text::{clip, printable};

const GAP: usize = 2;
/// The widest column off a terminal. A longer cell shifts the rest of its own line, and does not pad every other.
const MAX_ALIGNED_WIDTH: usize = 120;
/// How much of the last column is worth showing.
const MIN_NOTE_WIDTH: usize = 16;

/// A column's title, and its share of the room when text must be cut. One without a share is never cut.
type Column = (&'static str, Option<usize>);

pub fn render<const N: usize>(columns: [Column; N], rows: impl Iterator<Item = [Option<String>; N]>) -> String {
    Table::new(columns, rows).render()
}

/// Renders a table. On a narrow terminal, each value of the first column gets a line to itself, whole.
pub fn render_grouped<const N: usize>(columns: [Column; N], rows: impl Iterator<Item = [Option<String>; N]>) -> String {
    let mut table = Table::new(columns, rows);
    let least = table.width() - table.widths[N - 1].saturating_sub(MIN_NOTE_WIDTH);
    if table.room.is_some_and(|room| room < least) {
        table.widths[0] = 0;
        table.is_grouped = true;
    }
    table.render()
}

struct Table<const N: usize> {
    columns: [Column; N],
    /// The titles, then the rows, with a tab between cells: printable text has none.
    lines: Vec<String>,
    widths: [usize; N],
    /// The terminal's width.
    room: Option<usize>,
    is_grouped: bool,
}

impl<const N: usize> Table<N> {
    fn new(columns: [Column; N], rows: impl Iterator<Item = [Option<String>; N]>) -> Self {
        let titles = columns.map(|(title, _)| title.to_owned());
        let cells = rows.map(|row| row.map(|cell| cell.filter(|text| !text.is_empty())));
        let cells = cells.map(|row| row.map(|cell| cell.map_or("-".into(), |text| printable(&text))));
        // `watch` gives its command a pipe, and the width in this variable.
        let room =
            std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok()).filter(|&room| room > 0);
        let room = room.or_else(|| terminal_size::terminal_size_of(stdout()).map(|(width, _)| usize::from(width.0)));
        let (mut lines, mut widths) = (vec![], [0; N]);
        for line in [titles].into_iter().chain(cells) {
            for (widest, width) in widths.iter_mut().zip(line.iter().map(|cell| cell.width())) {
                if room.is_some() || width <= MAX_ALIGNED_WIDTH {
                    *widest = width.max(*widest);
                }
            }
            lines.push(line.join("\t"));
        }
        Self { columns, lines, widths, room, is_grouped: false }
    }

    fn width(&self) -> usize {
        self.widths.iter().sum::<usize>() + GAP * (N - 1)
    }

    /// Narrows whichever column is widest for its share, until all fit. Titles stay whole.
    fn fit(&mut self, room: usize) {
        while self.width() > room {
            let excess = |(at, &(title, share)): (usize, &Column)| {
                Some((self.widths[at] * 100 / share?, at)).filter(|_| self.widths[at] > title.len())
            };
            let Some((_, widest)) = self.columns.iter().enumerate().filter_map(excess).max() else { return };
            self.widths[widest] -= 1;
        }
    }

    fn render(mut self) -> String {
        if let Some(room) = self.room {
            self.fit(room);
        }
        let in_colour =
            stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !is_dumb();

        let (mut table, mut group) = (String::new(), "");
        for (number, line) in self.lines.iter().enumerate() {
            let first = line.split('\t').next().unwrap_or_default();
            if self.is_grouped && number > 0 && first != group {
                table += &format!("{first}\n");
            }
            group = first;
            for (at, cell) in line.split('\t').enumerate() {
                let style = if in_colour { style_of(number, self.columns[at].0, cell) } else { Style::new() };
                let text = if self.room.is_some() { &clip(cell, self.widths[at]) } else { cell };
                table += &format!("{style}{text}{style:#}");
                if at + 1 < N {
                    table.extend(repeat_n(' ', self.widths[at].saturating_sub(text.width()) + GAP));
                }
            }
            table.push('\n');
        }
        table
    }
}

/// Tells whether the terminal takes no escape sequences.
pub(super) fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

fn style_of(line: usize, title: &str, cell: &str) -> Style {
    match (line, title, cell) {
        (0, ..) => Style::new().bold(),
        (_, "STATE" | "OUTCOME", "holding" | "succeeded" | "ok") => AnsiColor::Green.on_default(),
        (_, "STATE" | "OUTCOME", "waiting" | "running" | "paused" | "reserved") => AnsiColor::Yellow.on_default(),
        (_, "OUTCOME", _) | (_, "STATE", "failed" | "missed" | "unknown") => AnsiColor::Red.on_default(),
        _ => Style::new(),
    }
}
