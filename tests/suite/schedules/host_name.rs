//! Giving a zklock another host name than this machine's.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

const SOURCE: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    int gethostname(char *name, size_t size) {
        snprintf(name, size, "%s", getenv("HOST_NAME"));
        return 0;
    }
"#;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| harness::build_preload(&harness::scratch_dir().keep(), SOURCE));

pub trait OnHost {
    /// Runs the command on the host with this name.
    fn at(&mut self, host: &str) -> &mut Self;
}

impl OnHost for Command {
    fn at(&mut self, host: &str) -> &mut Self {
        self.env("LD_PRELOAD", &*LIBRARY).env("HOST_NAME", host)
    }
}
