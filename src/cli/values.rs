//! Parsers for values that several commands take.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

use crate::schedule::{Period, parse_key};
use crate::zk::path;

/// Lets a command's PATH be given as `-p PATH`, as it is for `run`. The path itself stays positional.
pub fn add_path_flag(command: Command) -> Command {
    let flag = || Arg::new("path_follows").short('p').long("path").action(ArgAction::SetTrue).hide(true);
    if ["run", "completions"].contains(&command.get_name()) { command } else { command.arg(flag()) }
}

/// Splits `--path=PATH` into two words, as that flag takes no value. `run`'s words are the job's, and stay as they are.
pub fn split_path_flag(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut split: Vec<OsString> = vec![];
    for word in words {
        let path = word.to_str().and_then(|word| word.strip_prefix("--path="));
        match path.filter(|_| !split.iter().any(|earlier| earlier == "run" || earlier == "--")) {
            Some(path) => split.extend(["--path".into(), path.into()]),
            None => split.push(word),
        }
    }
    split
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
