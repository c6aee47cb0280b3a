//! The man pages and completions match the command line. `UPDATE=1 cargo test generated` rewrites them.

use std::fs;

use clap::CommandFactory;
use harness::{Launch, Scene};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn assert_current(file: &str, fresh: &str) {
    let path = format!("{PROJECT}/{file}");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, fresh).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == fresh, "{file} is stale: run UPDATE=1 cargo test generated");
}

/// Writes each option with its value, which clap_mangen leaves out.
fn synopsis(command: &clap::Command) -> String {
    let word = |argument: &clap::Arg| {
        let value = argument.get_value_names().and_then(<[_]>::first).filter(|_| argument.get_action().takes_values());
        let value = value.map(|name| format!(r"\fI{name}\fR"));
        let name = argument
            .get_short()
            .map(|short| format!("-{short}"))
            .or(argument.get_long().map(|long| format!("--{long}")));
        let name = name.map(|name| format!(r"\fB{}\fR", name.replace('-', r"\-")));
        let word = name.into_iter().chain(value).collect::<Vec<_>>().join(r"\ ");
        let word = if argument.is_trailing_var_arg_set() { format!(r"{word}\ \fIARG\fR...") } else { word };
        if argument.is_required_set() { format!("{word}\n") } else { format!("[{word}]\n") }
    };
    let is_own =
        |argument: &&clap::Arg| !argument.is_hide_set() && !argument.is_global_set() && argument.get_id() != "help";
    let (options, positionals): (Vec<_>, Vec<_>) =
        command.get_arguments().filter(is_own).partition(|one| !one.is_positional());
    let words: String = options.into_iter().chain(positionals).map(word).collect();
    let name = command.get_bin_name().unwrap_or("zklock");
    format!(".SH SYNOPSIS\n\\fB{name}\\fR\n{words}{}", if command.has_subcommands() { "\\fICOMMAND\\fR\n" } else { "" })
}

fn man_page(name: &str, command: clap::Command) -> String {
    let part = |name: &str| fs::read_to_string(format!("{PROJECT}/man/parts/{name}.roff")).unwrap();
    let has_subcommands = command.has_subcommands();
    let synopsis = synopsis(&command);
    let page = clap_mangen::Man::new(command.mut_args(|argument| argument.hide_short_help(false)));
    let page = page.title(name.to_uppercase()).date("2027-01-02").source(concat!("zklock ", env!("CARGO_PKG_VERSION")));
    let mut roff = vec![];
    page.render_title(&mut roff).unwrap();
    page.render_name_section(&mut roff).unwrap();
    roff.extend(synopsis.bytes());
    page.render_options_section(&mut roff).unwrap();
    if has_subcommands {
        page.render_subcommands_section(&mut roff).unwrap();
    }
    let roff = String::from_utf8(roff).unwrap();
    // Each section repeats a preamble, and has breaks that mandoc calls idle.
    let lines = roff.lines().filter(|line| !line.contains(".ds Aq") && !matches!(*line, "" | ".br"));
    let generated: String = lines.map(|line| line.trim_end().replace(r"\*(Aq", r"\(aq") + "\n").collect();
    (generated + &part(name) + &part("statuses") + &part("common")).lines().map(folded).collect()
}

/// mandoc wants lines of text no longer than 80 bytes.
fn folded(line: &str) -> String {
    match line.get(..79).filter(|_| !line.starts_with('.')).and_then(|start| start.rfind(' ')) {
        Some(space) => format!("{}\n{}", &line[..space], folded(&line[space + 1..])),
        None => format!("{line}\n"),
    }
}

#[test]
fn man_pages_are_current_and_clean() {
    let mut zklock = zklock::cli::Cli::command();
    zklock.build();
    for command in zklock.get_subcommands().chain([&zklock]) {
        let name = command.get_display_name().unwrap_or("zklock");
        assert_current(&format!("man/{name}.1"), &man_page(name, command.clone()));
        // A clock set before the pages' date is not their fault.
        let lint = Scene::on("").shell(&format!("mandoc -T lint '{PROJECT}/man/{name}.1'")).finish().quietly();
        assert!(lint.stdout.lines().all(|finding| finding.contains("date in the future")), "{}", lint.stdout);
    }
}

#[test]
fn completions_are_current() {
    for (shell, file) in [("bash", "zklock.bash"), ("zsh", "_zklock"), ("fish", "zklock.fish")] {
        let script = Scene::on("").zklock(&format!("completions {shell}")).finish().exits(0).stdout;
        assert_current(&format!("completions/{file}"), &script);
    }
}

#[test]
fn short_help_fits_a_screen() {
    let zklock = zklock::cli::Cli::command();
    for command in zklock.get_subcommands().map(clap::Command::get_name).chain([""]) {
        let help = Scene::on("").zklock(&format!("{command} -h")).env("COLUMNS", "80").finish().exits(0).stdout;
        assert!(!help.starts_with("Usage"), "it has no summary: {help}");
        assert!(help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80), "{help}");
    }
}
