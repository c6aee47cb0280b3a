//! What zklock prints on stdout, and the waiting line.

pub mod jobs;
pub mod locks;
pub mod metrics;
pub mod runs;
mod table;
pub mod waiting;

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};

use crate::text::is_active;

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// One array, with a line for each item. JSON lets some characters stand that a terminal would obey.
fn json_array(items: impl Iterator<Item = impl serde::Serialize>) -> String {
    let mut json = String::from("[");
    for item in items {
        json += if json.len() == 1 { "" } else { ",\n " };
        for c in serde_json::to_string(&item).expect("a row is plain data").chars() {
            if is_active(c) { json += &format!("\\u{:04x}", c as u32) } else { json.push(c) }
        }
    }
    json + "]\n"
}
