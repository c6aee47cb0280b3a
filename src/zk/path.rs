//! Node paths.

pub const MAX_BYTES: usize = 1024;

/// Returns the clean form of a path, or why ZooKeeper would refuse it (see its `PathUtils.validatePath`).
pub fn clean(text: &str) -> Result<String, String> {
    // The server sees UTF-16 and refuses surrogates, so everything past U+FFEF is out.
    let is_forbidden = |c: &char| c.is_control() || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
    let path = format!("/{}", parts.join("/"));
    if !text.starts_with('/') {
        Err("a path must start with '/'".into())
    } else if let Some(c) = text.chars().find(is_forbidden) {
        Err(format!("ZooKeeper does not allow the character U+{:04X} in a path", c as u32))
    } else if parts.iter().any(|part| matches!(*part, "." | "..")) {
        Err("ZooKeeper does not allow '.' or '..' in a path".into())
    } else if path.len() > MAX_BYTES {
        Err(format!("a path is at most {MAX_BYTES} bytes"))
    } else {
        Ok(path)
    }
}

pub fn join(dir: &str, name: &str) -> String {
    format!("{}/{name}", dir.trim_end_matches('/'))
}

pub fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap_or(0).max(1)]
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Returns the path, its parent, and so on up to `/`.
pub fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |&path| (path != "/").then(|| parent(path)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn spare_slashes_name_the_same_node(parts in prop::collection::vec(("/{1,3}", "[a-zé ]{1,4}"), 1..5), end in "/{0,2}") {
            let messy: String = parts.iter().map(|(slashes, part)| format!("{slashes}{part}")).collect();
            let tidy = parts.iter().fold("/".to_owned(), |dir, (_, part)| join(&dir, part));
            prop_assert_eq!(clean(&(messy + &end)), Ok(tidy.clone()));
            prop_assert_eq!(lineage(&tidy).count(), parts.len() + 1);
            prop_assert_eq!(join(parent(&tidy), name(&tidy)), tidy);
        }
    }
}
