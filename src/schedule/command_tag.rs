//! Telling whether two runs of one user on one host had the same command line, without giving that line away.
//!
//! A tag is a keyed hash. Its key is random and never leaves the host, so a reader of ZooKeeper cannot test guesses.
//! The boot id would not do as the key, since contenders' nodes hold it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};

use nix::unistd::Uid;
use ring::{hmac, rand};

#[derive(Clone)]
pub struct Tagger {
    key: hmac::Key,
    command_line: Vec<u8>,
}

impl Tagger {
    /// Loads the user's key, or makes one. Where there is no safe place for it, commands are not compared.
    pub fn load(command_line: Vec<u8>) -> Option<Self> {
        // Many users that run cron jobs have no home to write to.
        let (user, mut key) = (Uid::effective(), [0; 32]);
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let mut file = options.open(std::env::temp_dir().join(format!("zklock-{user}.key"))).ok()?;
        let is_private = |file: &std::fs::Metadata| file.uid() == user.as_raw() && file.mode() & 0o077 == 0;
        if file.metadata().ok().filter(|file| file.is_file() && file.nlink() == 1 && is_private(file))?.len() == 0 {
            // Of two runs that both append a key, both then read the first.
            file.write_all(&rand::generate::<[u8; 32]>(&rand::SystemRandom::new()).ok()?.expose()).ok()?;
        }
        file.read_exact_at(&mut key, 0).ok()?;
        Some(Self::new(&key, command_line))
    }

    pub(super) fn new(key: &[u8], command_line: Vec<u8>) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, key), command_line }
    }

    /// Makes a run's tag. The first half tells the key, and the second the command. No two runs' tags are alike.
    pub(super) fn tag(&self, run_id: &str) -> String {
        format!("{}-{}", self.hash(run_id, &[]), self.hash(run_id, &self.command_line))
    }

    /// Tells whether a run was tagged with our key, and for another command line.
    pub(super) fn is_other_command(&self, run_id: &str, tag: &str) -> bool {
        tag.starts_with(&self.hash(run_id, &[])) && tag != self.tag(run_id)
    }

    fn hash(&self, run_id: &str, text: &[u8]) -> String {
        let hash = hmac::sign(&self.key, &[run_id.as_bytes(), &[0], text].concat());
        hash.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
