//! Connection settings. An option beats the environment, which beats the config files.

mod security;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;

use crate::cli::ConnectionOptions;
use crate::clock::parse_duration;
use crate::exit::Status;
use crate::lease::SHORTEST_TIMEOUT;
use crate::zk::Settings;

const SYSTEM_FILE: &str = "/etc/zklock/config.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
enum Origin {
    Option,
    Environment,
    File(PathBuf),
}

struct Setting {
    name: &'static str,
    text: String,
    origin: Origin,
}

impl Setting {
    fn source(&self) -> String {
        match &self.origin {
            Origin::Option => format!("--{}", self.name),
            Origin::Environment => variable(self.name),
            Origin::File(file) => format!("{} in {}", self.name, file.display()),
        }
    }

    fn invalid(&self, why: impl Display) -> anyhow::Error {
        let status = if matches!(self.origin, Origin::Option) { Status::Usage } else { Status::Config };
        status.because(format!("invalid {}: {why}", self.source()))
    }

    fn parse<T>(&self, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
        let value = parse(&self.text).map_err(|why| self.invalid(why))?;
        step!("{} = {}, from {}", self.name, self.text, self.source());
        Ok(value)
    }

    /// Parses the text of the file that this names.
    fn read<T>(&self, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
        self.use_file(|file| parse(&read_text(file).map_err(|error| error.to_string())?))
    }

    /// Calls `open` with the file that this names. In a config file, a relative path starts from that file.
    fn use_file<T>(&self, open: impl Fn(&Path) -> Result<T, String>) -> Result<T> {
        let name = self.parse(|text| match text.parse::<crate::zk::Credentials>() {
            Err(_) if !text.contains("-----BEGIN") => Ok(PathBuf::from(text)),
            _ => Err("expected the name of a file, not what belongs in it".into()),
        })?;
        let file = if let Origin::File(config) = &self.origin { config.with_file_name("").join(name) } else { name };
        let unusable =
            |why| Status::Config.because(format!("cannot use {} ({}): {why}", file.display(), self.source()));
        open(&file).map_err(unusable)
    }
}

fn variable(name: &str) -> String {
    format!("ZKLOCK_{}", name.to_uppercase().replace('-', "_"))
}

pub fn load(options: &ConnectionOptions, default_connect_timeout: Duration) -> Result<Settings> {
    let found = gather(options)?;
    if let Some(verbose) = found.get("verbose")
        && verbose.parse(parse_switch)?
    {
        crate::log::be_verbose();
    }
    let timeout = |name, shortest: Duration, default| match found.get(name) {
        Some(setting) => setting.parse(|text| match parse_duration(text)? {
            span if (shortest..=Duration::from_secs(86_400)).contains(&span) => Ok(span),
            _ => Err(format!("it must be from {shortest:?} to 24h")),
        }),
        None => {
            step!("{name} = {default:?}, by default");
            Ok(default)
        }
    };
    let no_servers = "no servers are set; use --servers, ZKLOCK_SERVERS, or servers in a config file such as";
    Ok(Settings {
        session_timeout: timeout("session-timeout", SHORTEST_TIMEOUT, Duration::from_secs(40))?,
        reports_shorter_session: found.contains_key("session-timeout"),
        connect_timeout: timeout("connect-timeout", Duration::from_millis(1), default_connect_timeout)?,
        servers: found
            .get("servers")
            .ok_or_else(|| Status::Config.because(format!("{no_servers} {SYSTEM_FILE}")))?
            .parse(str::parse)?,
        credentials: security::credentials(&found)?,
        tls: security::tls(&found)?,
    })
}

/// Returns the strongest source's text for each setting.
fn gather(options: &ConnectionOptions) -> Result<BTreeMap<&'static str, Setting>> {
    let switch = |on: bool| on.then(|| "true".to_owned());
    let given = [
        ("servers", options.servers.clone()),
        ("session-timeout", options.session_timeout.clone()),
        ("connect-timeout", options.connect_timeout.clone()),
        ("auth-file", options.auth_file.clone()),
        ("kerberos", switch(options.kerberos)),
        ("kerberos-keytab", options.kerberos_keytab.clone()),
        ("kerberos-service", options.kerberos_service.clone()),
        ("tls", switch(options.tls)),
        ("tls-ca", options.tls_ca.clone()),
        ("tls-cert", options.tls_cert.clone()),
        ("tls-key", options.tls_key.clone()),
        ("verbose", switch(options.verbose)),
    ];
    let names = given.each_ref().map(|(name, _)| *name);
    let mut weakest_first = vec![];
    match options.config.clone().or_else(|| env::var_os("ZKLOCK_CONFIG").map(PathBuf::from)) {
        Some(file) if file.as_os_str().is_empty() => return Err(Status::Config.because("ZKLOCK_CONFIG is empty")),
        Some(file) => weakest_first.extend(read_config(&file, &names, true)?),
        None => {
            for file in [Some(SYSTEM_FILE.into()), user_file()].iter().flatten() {
                weakest_first.extend(read_config(file, &names, false)?);
            }
        }
    }
    for (name, option) in given {
        // An empty server list is an error, not a way back to a file's ensemble.
        let from_environment = env::var_os(variable(name)).filter(|text| !text.is_empty() || name == "servers");
        let from_environment =
            from_environment.map(|text| (text.to_string_lossy().trim().to_owned(), Origin::Environment));
        let strongest = option.map(|text| (text, Origin::Option)).or(from_environment);
        weakest_first.extend(strongest.map(|(text, origin)| Setting { name, text, origin }));
    }
    Ok(weakest_first.into_iter().map(|setting| (setting.name, setting)).collect())
}

fn user_file() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let dir = chosen.or_else(|| Some(env::home_dir()?.join(".config")))?.join("zklock");
    // sudo and su can leave HOME pointing at another user's closed home, which holds no settings of ours.
    let is_denied = dir.metadata().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
    let is_anothers = || {
        dir.ancestors()
            .find_map(|dir| dir.metadata().ok())
            .is_some_and(|closed| closed.uid() != nix::unistd::geteuid().as_raw())
    };
    (!(is_denied && is_anothers())).then(|| dir.join("config.toml"))
}

fn read_config(file: &Path, names: &[&'static str], must_exist: bool) -> Result<Vec<Setting>> {
    let unusable = |why: String| Status::Config.because(format!("cannot use {}: {why}", file.display()));
    let text = match read_text(file) {
        // A dangling link is a file that someone meant us to read.
        Err(error)
            if !must_exist
                && !file.is_symlink()
                && matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            return Ok(vec![]);
        }
        text => text.map_err(|error| unusable(error.to_string()))?,
    };
    let table: toml::Table = text.parse().map_err(|error| unusable(explain_syntax(&text, &error)))?;
    let setting = |(key, value): (String, toml::Value)| {
        let name = names.iter().find(|name| **name == key);
        let name = name.ok_or_else(|| unusable(format!("unknown key '{key}'; the keys are {}", names.join(", "))))?;
        let text = text_of(value).ok_or_else(|| unusable(format!("{key} must be a string, a number or a switch")))?;
        Ok(Setting { name, text, origin: Origin::File(file.into()) })
    };
    table.into_iter().map(setting).collect()
}

/// Says what is wrong with a file. The library's own message quotes the line, which might hold a password.
fn explain_syntax(text: &str, error: &toml::de::Error) -> String {
    let index = text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
    // Text that is pasted from a web page has spaces and quotes that only look like the plain ones.
    let is_lookalike = |c: &char| !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '‘'..='‟'));
    let why = match text.lines().nth(index).and_then(|line| line.chars().find(is_lookalike)) {
        Some(c) => format!("U+{:04X} is no plain space or quote", c as u32),
        None => error.message().into(),
    };
    format!("line {}: {why}; write each setting as key = \"value\"", index + 1)
}

fn text_of(value: toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text.trim().into()),
        toml::Value::Integer(number) => Some(number.to_string()),
        toml::Value::Float(number) => Some(number.to_string()),
        toml::Value::Boolean(switch) => Some(switch.to_string()),
        toml::Value::Array(items) => Some(items.into_iter().map(text_of).collect::<Option<Vec<_>>>()?.join(",")),
        _ => None,
    }
}

fn read_text(file: &Path) -> io::Result<String> {
    let mut bytes = vec![];
    if fs::File::open(file)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}
