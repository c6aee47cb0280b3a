//! Advice for command lines that are written as for flock(1), or without `run`.

use std::path::Path;

use nix::unistd::{AccessFlags, access};

const NO_DESCRIPTOR: &str = "a lock is no descriptor here";
const SECTION: &str = "to lock a section of a script, use zklock acquire PATH --ttl DUR, and zklock release PATH";

/// Says what to write instead, if the words are such a line. `run` describes the options.
pub fn advice(words: &[String], run: &clap::Command) -> Option<String> {
    let mut words = words.iter().map(String::as_str).peekable();
    let has_run = words.next_if_eq(&"run").is_some();
    let (mut line, mut has_path, mut is_changed) = (vec!["zklock run".to_owned()], false, !has_run);
    while let Some(word) = words.next() {
        match word {
            "-o" | "--close" => {
                return Some(format!(
                    "{NO_DESCRIPTOR}, so drop {word}; to let a job's background processes run on unlocked, use --leftovers detach"
                ));
            }
            "-F" | "--no-fork" => {
                return Some(format!("zklock must stay to keep the lock and guard the job, so drop {word}"));
            }
            "-u" | "--unlock" | "unlock" if !has_path => {
                return Some("to end a reservation, use zklock release PATH".into());
            }
            // What follows may be secret.
            "-c" | "--command" => line.push("-c '…'".into()),
            "--" => continue,
            _ if word.starts_with('-') => {
                let option = find_option(word, run)?;
                has_path |= option.get_id() == "path";
                line.push(shown(word, option, words.next_if(|_| takes_next_word(word, option)))?);
                continue;
            }
            _ if !has_path && words.peek().is_none() && word.parse::<u16>().is_ok() => {
                return Some(format!("{NO_DESCRIPTOR}; {SECTION}"));
            }
            _ if !has_path && is_lock_path(word) => {
                line.push(format!("-p {}", shlex::try_quote(word).ok()?));
                (has_path, is_changed) = (true, true);
                continue;
            }
            _ => {
                let program = word.split_inclusive([' ', '=']).next()?;
                line.push(format!("-- {program}{}", if words.peek().is_some() || program != word { " …" } else { "" }));
            }
        }
        return (has_path && is_changed).then(|| format!("write this as: {}", line.join(" ")));
    }
    None
}

/// Finds the option that a word gives; of several short ones, that which takes a value, or else the last.
fn find_option<'a>(word: &str, run: &'a clap::Command) -> Option<&'a clap::Arg> {
    match word.strip_prefix("--").and_then(|long| long.split('=').next()) {
        Some(long) => run.get_arguments().find(|option| {
            option.get_long() == Some(long) || option.get_all_aliases().is_some_and(|aliases| aliases.contains(&long))
        }),
        None => {
            let by_letter = |letter| {
                run.get_arguments().find(|option| {
                    option.get_short() == Some(letter)
                        || option.get_all_short_aliases().is_some_and(|aliases| aliases.contains(&letter))
                })
            };
            let options: Vec<_> = word.chars().skip(1).map_while(by_letter).collect();
            options.iter().find(|option| option.get_action().takes_values()).or(options.last()).copied()
        }
    }
}

fn takes_next_word(word: &str, option: &clap::Arg) -> bool {
    let has_value = if word.starts_with("--") { word.contains('=') } else { word.chars().last() != option.get_short() };
    option.get_action().takes_values() && !has_value
}

/// Writes an option for a shell. None if its value may be secret.
fn shown(word: &str, option: &clap::Arg, value: Option<&str>) -> Option<String> {
    let may_be_secret = option.get_id() == "command" || value.unwrap_or(word).contains('@');
    shlex::try_join([word].into_iter().chain(value)).ok().filter(|_| !may_be_secret)
}

/// Tells a lock's path from that of a program, whose `--path` was forgotten.
fn is_lock_path(word: &str) -> bool {
    word.starts_with('/') && !(Path::new(word).is_file() && access(word, AccessFlags::X_OK).is_ok())
}
