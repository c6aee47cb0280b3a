//! Parsers for values that several commands take.

use clap::Args;

use crate::schedule::{Period, parse_key};
use crate::zk::path;

/// Lets a command's PATH be given as `-p PATH`, as it is for `run`. The path itself stays positional.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct PathFlag {
    #[arg(short = 'p', long = "path", hide = true)]
    path_follows: bool,
}

pub fn parse_lock_path(text: &str) -> Result<String, String> {
    let path = path::clean(text)?;
    if path == "/" {
        Err("the root is no lock; name one, such as /lock/backup".into())
    } else if path::lineage(&path).any(|ancestor| ancestor == "/zookeeper") {
        Err("/zookeeper is reserved for ZooKeeper itself".into())
    } else {
        Ok(path)
    }
}

/// Parses the key of a run. `forget` takes any key, since earlier releases ran these too.
pub fn parse_new_key(text: &str) -> Result<String, String> {
    match Period::named(text) {
        Some(period) => Err(format!("a key runs once, ever; for once each {period}, use --once-per {period}")),
        None => parse_key(text),
    }
}

pub fn parse_note(text: &str) -> Result<String, &'static str> {
    if text.len() > 1024 { Err("a note is at most 1024 bytes") } else { Ok(text.into()) }
}
