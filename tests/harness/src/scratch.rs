//! Directories and ports that no other test uses.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// The parent of all scratch directories, and the shell that removes it once this process's pipe to it closes.
/// That takes another process because statics are never dropped.
static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("zklock-test-").tempdir().unwrap().keep();
    std::fs::set_permissions(&root, PermissionsExt::from_mode(0o755)).unwrap();
    let mut remover = Command::new("sh");
    remover.args(["-c", r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#]).arg(&root);
    remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    (root, remover.spawn().unwrap())
});

/// Returns the path of a program that `scripts/test` has put under target/tools.
pub fn tool(name: &str) -> PathBuf {
    let tool = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../target/tools").join(name);
    assert!(tool.exists(), "{name} is not installed: run scripts/test");
    tool
}

/// Makes an empty directory, which is removed when it is dropped or the tests end.
pub fn scratch_dir() -> TempDir {
    tempfile::Builder::new().prefix("t").tempdir_in(&ROOT.0).unwrap()
}

/// Picks an unused port below the kernel's ephemeral range, and reserves it against other test processes.
pub fn free_port() -> u16 {
    loop {
        let port = fastrand::u16(12_000..32_000);
        let name = SocketAddr::from_abstract_name(format!("zklock-test-port-{port}")).unwrap();
        let Ok(reservation) = UnixListener::bind_addr(&name) else { continue };
        std::mem::forget(reservation);
        // Probing by binding would let a concurrent fork keep the port open for a moment.
        if std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            return port;
        }
    }
}
