//! Parsers for values that several commands take.

use crate::zk::path;

pub fn parse_lock_path(text: &str) -> Result<String, String> {
    let path = path::clean(text)?;
    if path == "/" {
        Err("the root is no lock; name one, such as /lock/backup".into())
    } else if path::lineage(&path).any(|ancestor| ancestor == "/zookeeper") {
        Err("/zookeeper is reserved for ZooKeeper itself".into())
    } else {
        Ok(path)
    }
}

pub fn parse_note(text: &str) -> Result<String, &'static str> {
    if text.len() > 1024 { Err("a note is at most 1024 bytes") } else { Ok(text.into()) }
}
