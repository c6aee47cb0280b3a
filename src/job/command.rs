//! What is to be run, and the one word of it that others may see.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::program_name;
use crate::exit::Status;

pub struct Command {
    pub(super) program: OsString,
    pub(super) arguments: Vec<OsString>,
    /// The job's name in `list` and the history. Arguments can hold secrets, so only this and `first_word` are stored.
    pub name: String,
    /// The program that is started first. Records hold it, and hosts with 0.1.0 tell jobs apart by it.
    pub first_word: String,
}

impl Command {
    pub fn direct(program: &OsStr, arguments: &[OsString]) -> Self {
        let (name, first_word) =
            (program_name::of_direct(program, arguments), program_name::base_name(&program.to_string_lossy()));
        Self { program: program.into(), arguments: arguments.into(), name, first_word }
    }

    pub fn in_shell(script: &OsStr) -> Self {
        let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh".into());
        let name = program_name::of_shell_line(&shell, script);
        let first_word = program_name::first_of_shell_line(&shell, script);
        Self { program: shell, arguments: vec!["-c".into(), script.into()], name, first_word }
    }

    /// Returns the whole command line, which may hold secrets. The program's directory is left out, since cron and
    /// a login have different shells and search paths.
    pub fn line(&self) -> Vec<u8> {
        let words = self.arguments.iter().map(|word| word.as_encoded_bytes());
        [self.name.as_bytes()].into_iter().chain(words).collect::<Vec<_>>().join(&0)
    }

    /// Searches as execvp(3) will, so that a bad command takes no lock and claims no slot.
    pub fn check(&self) -> Result<()> {
        let candidates: Vec<PathBuf> = if self.program.as_encoded_bytes().contains(&b'/') {
            vec![self.program.clone().into()]
        } else {
            let path = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
            std::env::split_paths(&path).map(|dir| dir.join(&self.program)).collect()
        };
        let mut cause = io::ErrorKind::NotFound.into();
        for candidate in candidates.iter().filter(|candidate| !self.program.is_empty() && candidate.exists()) {
            match access(candidate, AccessFlags::X_OK) {
                Ok(()) if candidate.is_dir() => cause = io::ErrorKind::IsADirectory.into(),
                Ok(()) if lacks_interpreter(candidate) => cause = Errno::ENOENT.into(),
                Ok(()) => return Ok(()),
                Err(errno) => cause = errno.into(),
            }
        }
        Err(self.failure(cause))
    }

    pub(super) fn failure(&self, cause: io::Error) -> anyhow::Error {
        // A whole command line in quotes is a common slip, and its arguments may be secret.
        let program = self.program.to_string_lossy();
        match (cause.kind(), program.split_once(' ')) {
            (io::ErrorKind::NotFound, Some((first, _))) if !Path::new(&self.program).exists() => {
                let first = first.split_inclusive('=').next().unwrap_or_default();
                Status::NotFound.because(format!("'{first} …': command not found; a shell line needs -c"))
            }
            (io::ErrorKind::NotFound, _) if cause.raw_os_error().is_some() => {
                Status::NotFound.because(format!("cannot run '{program}': its interpreter is not found; check #!"))
            }
            (io::ErrorKind::NotFound, _) => {
                let shown = program.split_inclusive('=').next().unwrap_or_default();
                Status::NotFound.because(format!("'{shown}': command not found"))
            }
            _ => Status::CannotRun.because(format!("cannot run '{program}': {cause}")),
        }
    }
}

/// Tells whether it is a script whose `#!` names no file, as when it has CRLF line ends.
fn lacks_interpreter(program: &Path) -> bool {
    // Linux reads 256 bytes. A name that is cut off there is left to execvp.
    let mut start = [0; 256];
    let is_read = program.is_file() && File::open(program).and_then(|mut file| file.read(&mut start)).is_ok();
    let Some(rest) = start.strip_prefix(b"#!").filter(|_| is_read) else { return false };
    let mut words =
        rest.split_inclusive(|byte| b" \t\n\0".contains(byte)).skip_while(|word| matches!(word, [b' ' | b'\t']));
    let interpreter = words.next().and_then(|word| match word {
        [name @ .., b' ' | b'\t' | b'\n' | 0] if !name.is_empty() => Some(name),
        _ => None,
    });
    interpreter.is_some_and(|name| matches!(Path::new(OsStr::from_bytes(name)).try_exists(), Ok(false)))
}
