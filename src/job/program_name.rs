//! The one word of a command that others may see. It names the job, and not `cd`, `nice` or an interpreter.
//!
//! Arguments can hold secrets. So a word is taken only where it is sure to be a program or a script, and any doubt
//! leaves the name of the program before it.

mod launchers;
mod shell_line;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use launchers::{Launcher, Target};

/// The job is looked for among this many words of a command.
const MAX_WORDS: usize = 100;

/// Commands that only prepare for a job or guard it. One of them is the name only if nothing else is run.
const PREPARATIONS: &str = "cd pushd . source export set unset umask ulimit trap test [ [[ command sleep true : exit";

const KEYWORDS: [&str; 7] = ["{", "}", "!", "if", "then", "else", "fi"];

/// Names a program that is run with these arguments.
pub fn of_direct(program: &OsStr, arguments: &[OsString]) -> String {
    let arguments = arguments.iter().take(MAX_WORDS).map(|word| word.to_string_lossy().into_owned());
    of_program(&program.to_string_lossy(), &arguments.collect::<Vec<_>>())
}

/// Names a line that is run by this shell.
pub fn of_shell_line(shell: &OsStr, line: &OsStr) -> String {
    of_line(&line.to_string_lossy()).unwrap_or_else(|| base_name(&shell.to_string_lossy()))
}

/// Returns the program that a line starts first, be it `cd` or an interpreter. In doubt, that is the shell.
pub fn first_of_shell_line(shell: &OsStr, line: &OsStr) -> String {
    let line = line.to_string_lossy();
    let first = shell_line::commands(&line).into_iter().flatten().find(|word| !is_assignment(word));
    let first = first.filter(|word| !word.contains('=')).map(|word| base_name(&word)).filter(|name| is_plain(name));
    first.unwrap_or_else(|| base_name(&shell.to_string_lossy()))
}

/// Tells whether a command's first word is its job's name, whatever words follow.
pub fn names_a_job(first_word: &str) -> bool {
    let is_preparation = PREPARATIONS.split(' ').any(|known| known == first_word);
    is_plain(first_word) && !is_preparation && !KEYWORDS.contains(&first_word) && Launcher::named(first_word).is_none()
}

fn of_line(line: &str) -> Option<String> {
    let mut preparation = None;
    for words in shell_line::commands(line) {
        let words = words.into_iter().skip_while(|word| KEYWORDS.contains(&word.as_str()) || is_assignment(word));
        let words: Vec<_> = words.take(MAX_WORDS).collect();
        let Some((program, arguments)) = words.split_first() else { continue };
        let name = of_program(program, arguments);
        if !PREPARATIONS.split(' ').any(|known| known == name) {
            return (is_plain(&name) && !program.contains('=')).then_some(name).or(preparation);
        }
        preparation = preparation.or(is_plain(&name).then_some(name));
    }
    preparation
}

fn of_program(program: &str, arguments: &[String]) -> String {
    let name = base_name(program);
    let Some(launcher) = Launcher::named(&name) else { return name };
    let job = launcher.target(arguments).and_then(|target| match target {
        Target::Line(line) => of_line(line),
        Target::Script(script) => is_path(script).then(|| base_name(script)),
        Target::Command(words) => {
            let start = words.iter().position(|word| !is_assignment(word))?;
            is_path(&words[start]).then(|| of_program(&words[start], &words[start + 1..]))
        }
    });
    job.unwrap_or_else(|| launcher.name(&name).into())
}

pub fn base_name(program: &str) -> String {
    Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or(program).chars().take(255).collect()
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Tells a file's path from an option, a URL, or a whole command line that was put in quotes by mistake.
fn is_path(word: &str) -> bool {
    let has_odd_mark = word.contains(|c: char| c.is_whitespace() || c == '=' || c == ':');
    !word.starts_with(['-', '+']) && !has_odd_mark && is_plain(&base_name(word))
}

fn is_plain(name: &str) -> bool {
    name.contains(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "._-+@$".contains(c))
}

#[cfg(test)]
mod tests;
