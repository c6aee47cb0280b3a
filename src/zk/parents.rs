//! Missing parents, and the ACL that new nodes inherit.

use std::collections::BTreeMap;

use zookeeper_client::Acl;

use super::{Access, Error, Kind, Op, Reply, Result, Session, path};

/// The ACLs of some directories and all above them: asked for, and read only if they are needed.
pub struct Ancestry(BTreeMap<String, Reply<Option<ShownAcl>>>);

impl Ancestry {
    pub fn ask<'a>(session: &Session, dirs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut asked = BTreeMap::new();
        for path in dirs.into_iter().flat_map(path::lineage) {
            asked.entry(path.to_owned()).or_insert_with(|| session.acl(path));
        }
        Self(asked)
    }

    /// What creates the missing ones, as containers with their nearest existing ancestor's ACL.
    pub fn missing_parents(self, session: &mut Session) -> Result<Vec<Op>> {
        let mut acls: BTreeMap<String, Result<ShownAcl>> = BTreeMap::new();
        let mut ops = vec![];
        // Parents sort before their children.
        for (path, reply) in self.0 {
            let acl = match session.wait(reply) {
                Ok(Some(acl)) => Ok(acl),
                Ok(None) if path == "/" => return Err(session.missing_chroot()),
                Ok(None) => {
                    let parent = path::parent(&path);
                    let acl = acls[parent].clone()?;
                    let access = acl.clone().inheritable(parent)?;
                    ops.push(Op::Create { path: path.clone(), data: vec![], kind: Kind::Container, access });
                    Ok(acl)
                }
                // This matters only if nothing below it exists.
                Err(denied @ Error::Denied(_)) => Err(denied),
                Err(error) => return Err(error),
            };
            acls.insert(path, acl);
        }
        Ok(ops)
    }
}

/// A node's ACL as the server shows it to us.
#[derive(Clone)]
pub struct ShownAcl(pub(super) Vec<Acl>);

impl ShownAcl {
    /// The server masks digests from an identity without the admin right. A copy would lock everyone out.
    pub fn inheritable(self, from: &str) -> Result<Access> {
        if self.0.iter().any(|entry| entry.scheme() == "digest" && entry.id().ends_with(":x")) {
            return Err(Error::Untrusted(format!(
                "cannot copy the ACL of {from} to a new node without the admin right on it; check the user and \
                 password in --auth-file or ZKLOCK_AUTH, and that its ACL grants them cdrwa"
            )));
        }
        Ok(Access::Inherited(self.0))
    }
}
