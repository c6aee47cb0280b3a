//! What zklock prints on stdout, and the waiting line.

pub mod jobs;
pub mod locks;
pub mod metrics;
pub mod runs;
mod table;
pub mod waiting;

use std::io::{BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};

use crate::text::{is_active, printable};

/// Prints text on stdout.
pub fn print(text: &str) -> Result<()> {
    print_all([text])
}

/// Prints one line on stdout, with all that a terminal would obey escaped.
pub fn print_line(text: &str) -> Result<()> {
    print(&(printable(text) + "\n"))
}

/// Prints each piece of text as it is made. A reader that has had enough, such as `head`, is no error.
pub fn print_all(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut stdout = BufWriter::new(std::io::stdout());
    let written = pieces.into_iter().try_for_each(|piece| stdout.write_all(piece.as_ref().as_bytes()));
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Makes one array in pieces, with a line for each item. JSON lets some characters stand that a terminal would obey.
fn json_array(items: impl Iterator<Item = impl serde::Serialize>) -> impl Iterator<Item = String> {
    let lines = items.enumerate().map(|(number, item)| {
        let mut json = String::from(if number == 0 { "" } else { ",\n " });
        for c in serde_json::to_string(&item).expect("a row is plain data").chars() {
            if is_active(c) { json += &format!("\\u{:04x}", c as u32) } else { json.push(c) }
        }
        json
    });
    ["[".into()].into_iter().chain(lines).chain(["]\n".into()])
}
