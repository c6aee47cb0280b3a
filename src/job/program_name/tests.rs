use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// Commands that are the same when run directly and in a shell, and their names.
const COMMANDS: &[(&str, &str)] = &[
    ("/usr/bin/backup secret", "backup"),
    ("nice -n 19 ionice -c3 backup secret", "backup"),
    ("nice -10 chronic -e backup", "backup"),
    ("timeout -k 5 --signal=INT 1h backup", "backup"),
    ("env -i -u secret PASS=secret backup", "backup"),
    ("sudo -Hu secret -- PASS=secret /opt/backup", "backup"),
    ("flock -nw 5 /run/secret backup", "backup"),
    ("flock /run/secret -c 'cd /secret && backup secret'", "backup"),
    ("php8.3 artisan secret", "artisan"),
    ("/usr/bin/php -d pass=secret -f /srv/artisan secret", "artisan"),
    ("python3 -u /srv/a.py secret", "a.py"),
    ("python -m pkg.job secret", "pkg.job"),
    ("bash -x x.sh secret", "x.sh"),
    ("bash -euo pipefail -c 'cd /secret; nice backup' secret", "backup"),
    ("sh -lc \"exec python3 'a.py' secret\"", "a.py"),
    ("java -Xmx1g -Dpass=secret -jar /srv/app.jar secret", "app.jar"),
    ("java -cp secret org.Main secret", "org.Main"),
    ("node --max-old-space-size=99 job.js", "job.js"),
    // In doubt, the plainer name stands.
    ("perl -we secret secret", "perl"),
    ("python3.12 -c secret secret", "python"),
    ("python -mu secret", "python"),
    ("python - secret", "python"),
    ("php -r secret", "php"),
    ("php -- secret", "php"),
    ("node --eval=1 secret", "node"),
    ("bash -s secret", "bash"),
    ("bash +o secret x.sh", "bash"),
    ("sh -c '' secret", "sh"),
    ("sudo -p secret backup", "sudo"),
    ("env -S backup secret", "env"),
    ("nice 'login /secret'", "nice"),
    ("timeout 5", "timeout"),
    ("python https://secret", "python"),
];

const LINES: &[(&str, &str)] = &[
    ("git pull && make", "git"),
    ("cd /tmp && vacuum", "vacuum"),
    ("(cd /secret; make)", "make"),
    ("cd /secret >/dev/null 2>&1&&make", "make"),
    (". /secret; source secret && exec $HOME/bin/job", "job"),
    ("test -x /secret || { cd / && run-parts secret; }", "run-parts"),
    ("if [ -x /secret ]; then backup; fi", "backup"),
    ("[[ -x /secret ]] && backup", "backup"),
    ("sleep $((RANDOM % 60)); ${BIN}/backup", "backup"),
    ("# secret\nbackup", "backup"),
    ("A=1 PASS='se; secret' backup", "backup"),
    ("PASS=$(echo secret) A=`echo secret` B=${X:-a secret} backup", "backup"),
    ("A=1;mysql -psecret", "mysql"),
    ("login<<<secret", "login"),
    ("sleep 5", "sleep"),
    // In doubt, the plainer name stands.
    ("python3 <secret", "python"),
    ("python3 $(echo -c) secret", "python"),
    ("cd /x && $(which job) secret", "cd"),
    ("cd <<END\nsecret\nEND", "cd"),
    ("cd $(echo ')'; secret) && job", "cd"),
    ("LIST=(a secret); backup", "sh"),
    ("[[ a && secret ]] && backup", "sh"),
    ("((secret)) && backup", "sh"),
    (">secret backup", "sh"),
    ("timeout >secret 5 backup", "timeout"),
    ("PASS='secret", "sh"),
    ("/srv/env=prod/job secret", "sh"),
];

fn line_name(line: &str) -> String {
    of_shell_line("/bin/sh".as_ref(), line.as_ref())
}

fn direct_name(command: &str) -> String {
    let words: Vec<OsString> = shlex::split(command).unwrap().into_iter().map(Into::into).collect();
    of_direct(&words[0], &words[1..])
}

#[test]
fn a_command_is_named_for_its_job() {
    for (command, name) in COMMANDS {
        assert_eq!(direct_name(command), *name, "{command}");
    }
    for (line, name) in COMMANDS.iter().chain(LINES) {
        assert_eq!(line_name(line), *name, "{line}");
    }
}

#[test]
fn a_very_long_chain_of_wrappers_is_cut_short() {
    let command = "nice ".repeat(50_000) + "backup";
    assert_eq!([direct_name(&command), line_name(&command)], ["nice", "nice"]);
}

/// Generates one word of a shell line, in which quotes or a substitution hide what looks like a command.
fn secret_word() -> impl Strategy<Value = String> {
    let forms =
        ["'%'", "\"%\"", "\"a\\\"%\"", "'a'\\''%'", "\"$(echo '%')\"", "$(echo \")%\")", "${A:-'}%'}", "$'\\'%'"];
    let hidden = (select(forms.to_vec()), "([ ;&|()\n#/]|secret){0,3}secret");
    prop_oneof!["(a\\\\[ ;&|])?secret", hidden.prop_map(|(form, text)| form.replace('%', &text))]
}

/// Generates a line in which each `%` is an argument or a value.
fn line_with_secrets() -> impl Strategy<Value = String> {
    const BEFORE: &[&str] = &["cd % && ", "A=%;", "test % = % || ", "[[ % && % ]]&&", "export A=% 2>%\n", ": >| %; "];
    const WRAPPERS: &[&str] =
        &["nice -n % ", "env -u % A=% ", "sudo -nu % ", "sudo -p % ", "timeout -s % % ", "flock % ", "exec -a % "];
    const JOBS: &[&str] =
        &["job", "perl -e", "python3 -uc", "php -d % a", "java -cp % A", "sh -s", "ruby -I % a", "php --"];
    let some = |parts: &'static [&str]| prop::collection::vec(select(parts), 0..3).prop_map(|parts| parts.concat());
    (some(BEFORE), some(WRAPPERS), select(JOBS), prop::collection::vec(secret_word(), 16)).prop_map(
        |(before, wrappers, job, secrets)| {
            let line = format!("{before}{wrappers}{job} % %");
            secrets.iter().fold(line, |line, secret| line.replacen('%', secret, 1))
        },
    )
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

    #[test]
    fn no_argument_becomes_the_name(line in line_with_secrets()) {
        let nested = format!("nice sh -c {} secret", shlex::try_quote(&line).unwrap());
        let first_word = first_of_shell_line("/bin/sh".as_ref(), line.as_ref());
        for name in [line_name(&line), line_name(&nested), direct_name(&nested), first_word] {
            prop_assert!(!name.contains("secret"), "{name}");
        }
    }

    #[test]
    fn any_line_has_a_plain_name(line in "(sh |nice |php |-c|-n|-é|[-a é=/;&|()<>{}$`'\"\\\\#\n]){0,12}") {
        prop_assert!(is_plain(&line_name(&line)));
    }
}
