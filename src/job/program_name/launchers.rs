//! Programs that run another program or a script, and where in their arguments they name it.

/// What a launcher is told to run.
pub enum Target<'a> {
    Command(&'a [String]),
    Script(&'a str),
    Line(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Runs the command that follows its options and this many operands.
    Wrapper(usize),
    /// Runs the script that follows its options, or follows this option.
    Interpreter(&'static str),
    /// Runs a script, or with `-c` a line.
    Shell,
}
use Kind::{Interpreter, Shell, Wrapper};

/// A row of the table. Options that it does not list, such as `perl -e`, may change what the next words mean.
pub struct Launcher {
    names: &'static str,
    kind: Kind,
    flags: &'static str,
    options_with_value: &'static str,
}

const fn row(names: &'static str, kind: Kind, flags: &'static str, options_with_value: &'static str) -> Launcher {
    Launcher { names, kind, flags, options_with_value }
}

const LAUNCHERS: [Launcher; 15] = [
    row("exec nohup cronic", Wrapper(0), "", ""),
    row("chronic", Wrapper(0), "-e -v", ""),
    row("time", Wrapper(0), "-p -v", "-f -o"),
    row("nice", Wrapper(0), "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9", "-n --adjustment"),
    row("ionice", Wrapper(0), "-t", "-c -n --class --classdata"),
    row("env", Wrapper(0), "-i --ignore-environment", "-u -C --unset --chdir"),
    row("sudo", Wrapper(0), "-E -H -i -n --login --non-interactive", "-u -g --user --group"),
    row("timeout", Wrapper(1), "-v --foreground --preserve-status", "-k -s --kill-after --signal"),
    row("flock", Wrapper(1), "-n -x -e -s -o -F --nb --nonblock --exclusive --shared", "-w -E --wait --timeout"),
    row("sh bash dash ksh zsh", Shell, "-c -e -l -u -v -x --login", "-o"),
    row("python pypy", Interpreter("-m"), "-B -E -I -O -s -u", "-W -X"),
    row("php", Interpreter("-f"), "-n -q", "-c -d"),
    row("perl ruby", Interpreter(""), "-w", "-I"),
    row("node nodejs", Interpreter(""), "--no-warnings", "-r --require --env-file --max-old-space-size"),
    row("java", Interpreter("-jar"), "-ea -server", "-D -X -cp -classpath"),
];

impl Launcher {
    pub fn named(program: &str) -> Option<&'static Self> {
        LAUNCHERS.iter().find(|launcher| has(launcher.names, launcher.name(program)))
    }

    /// Leaves out an interpreter's version, which differs between hosts.
    pub fn name<'a>(&self, program: &'a str) -> &'a str {
        let is_version = |c: char| c.is_ascii_digit() || c == '.';
        if matches!(self.kind, Interpreter(_)) { program.trim_end_matches(is_version) } else { program }
    }

    /// Finds what these arguments tell it to run. None if there is nothing, or if an option is unknown.
    pub fn target<'a>(&self, mut words: &'a [String]) -> Option<Target<'a>> {
        let mut runs_line = false;
        while let Some(option) = words.first().filter(|word| word.starts_with('-')) {
            match self.kind {
                Interpreter(script_option) if option == script_option => return Some(Target::Script(words.get(1)?)),
                // After `php --` come the arguments of a script on stdin, so only wrappers are trusted with it.
                Wrapper(_) if option == "--" => {
                    words = &words[1..];
                    break;
                }
                _ => runs_line |= !option.starts_with("--") && option.contains('c'),
            }
            words = words.get(self.words_taken_by(option)?..)?;
        }
        Some(match self.kind {
            Wrapper(operands) => match words.get(operands..)? {
                [option, line] if self.names == "flock" && has("-c --command", option) => Target::Line(line),
                command => Target::Command(command),
            },
            Shell if runs_line => Target::Line(words.first()?),
            Shell | Interpreter(_) => Target::Script(words.first()?),
        })
    }

    /// Counts the words of an option and its value, as getopt(3) does.
    fn words_taken_by(&self, option: &str) -> Option<usize> {
        let takes_value = |option: &str| has(self.options_with_value, option);
        if takes_value(option) {
            return Some(2);
        } else if has(self.flags, option) || option.split_once('=').is_some_and(|(name, _)| takes_value(name)) {
            return Some(1);
        }
        let letters = &option[1..];
        match letters.char_indices().find(|(_, letter)| !has(self.flags, &format!("-{letter}"))) {
            None => (!letters.is_empty()).then_some(1),
            Some((at, letter)) => {
                takes_value(&format!("-{letter}")).then_some(if at + 1 == letters.len() { 2 } else { 1 })
            }
        }
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
