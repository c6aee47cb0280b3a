//! Small C libraries that tests load into a process with `LD_PRELOAD`, to slow or fail a system call.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Launch;

/// Compiles C source into a shared library in `dir`, and returns the library's path.
pub fn build_preload(dir: &Path, source: &str) -> PathBuf {
    let (file, library) = (dir.join("preload.c"), dir.join("preload.so"));
    std::fs::write(&file, source).unwrap();
    Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &file]).finish().exits(0);
    library
}
