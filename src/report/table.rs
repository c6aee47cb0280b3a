//! Aligned columns: fitted and coloured on a terminal, whole and plain elsewhere.

use std::io::IsTerminal;

use clap::builder::styling::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::text::{clip, printable};

const GAP: usize = 2;

pub struct Column {
    pub title: &'static str,
    /// Its share of the room when text must be cut; None if it is never cut.
    pub share: Option<usize>,
}

pub fn render<const N: usize>(columns: [Column; N], rows: impl Iterator<Item = [Option<String>; N]>) -> String {
    let titles = columns.each_ref().map(|column| column.title.to_owned());
    let cells = rows.map(|row| row.map(|cell| cell.map_or("-".into(), |text| printable(&text))));
    let lines: Vec<_> = [titles].into_iter().chain(cells).collect();
    let mut widths: [usize; N] = std::array::from_fn(|at| lines.iter().map(|line| line[at].width()).max().unwrap_or(0));

    let stdout = std::io::stdout();
    if let Some((room, _)) = terminal_size::terminal_size_of(&stdout) {
        fit(&columns, &mut widths, usize::from(room.0).saturating_sub(GAP * (N - 1)));
    }
    let in_colour = stdout.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && !super::waiting::is_dumb();

    let mut table = String::new();
    for (number, line) in lines.iter().enumerate() {
        for (at, cell) in line.iter().enumerate() {
            let style = if in_colour { style_of(number, columns[at].title, cell) } else { Style::new() };
            let text = clip(cell, widths[at]);
            let padding = if at + 1 < N { widths[at] - text.width().min(widths[at]) + GAP } else { 0 };
            table += &format!("{style}{text}{style:#}{:padding$}", "");
        }
        table.push('\n');
    }
    table
}

/// Narrows whichever column is widest for its share, until all fit.
fn fit(columns: &[Column], widths: &mut [usize], room: usize) {
    while widths.iter().sum::<usize>() > room {
        let excess = |at: usize| Some((widths[at] * 100 / columns[at].share?, at)).filter(|_| widths[at] > 1);
        let Some((_, widest)) = (0..widths.len()).filter_map(excess).max() else { return };
        widths[widest] -= 1;
    }
}

fn style_of(line: usize, title: &str, cell: &str) -> Style {
    match (line, title, cell) {
        (0, ..) => Style::new().bold(),
        (_, "STATE" | "OUTCOME", "holding" | "succeeded") => AnsiColor::Green.on_default(),
        (_, "STATE" | "OUTCOME", "waiting" | "running") => AnsiColor::Yellow.on_default(),
        (_, "OUTCOME", _) => AnsiColor::Red.on_default(),
        _ => Style::new(),
    }
}
