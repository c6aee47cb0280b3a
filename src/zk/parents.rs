//! Missing parents, and the ACL that new nodes inherit.

use std::collections::BTreeMap;

use super::adapter::{Access, Acl, Kind, Op, Reply};
use super::client::Client;
use super::error::{Error, Result};
use super::path;
use crate::exit::Status;

/// The ACLs of some directories and all above them: asked for at once, and waited for only if they are needed.
pub struct ParentAcls(BTreeMap<String, Reply<Option<Acl>>>);

impl ParentAcls {
    pub fn ask<'a>(zk: &Client, dirs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut asked = BTreeMap::new();
        for path in dirs.into_iter().flat_map(path::lineage) {
            asked.entry(path.to_owned()).or_insert_with(|| zk.acl(path));
        }
        Self(asked)
    }

    /// Returns the operations that create the missing directories, as containers with their nearest existing ancestor's
    /// ACL.
    pub fn create_missing(self, zk: &mut Client) -> Result<Vec<Op>> {
        let mut acls: BTreeMap<String, Result<Acl>> = BTreeMap::new();
        let mut ops = vec![];
        // Parents sort before their children.
        for (path, reply) in self.0 {
            let acl = match zk.wait(reply) {
                Ok(Some(acl)) => Ok(acl),
                Ok(None) if path == "/" => return Err(zk.missing_chroot()),
                Ok(None) => {
                    let parent = path::parent(&path);
                    let acl = acls[parent].clone()?;
                    let access = Access::inherit(acl.clone(), parent)?;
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

impl Access {
    /// Copies the ACL of the node `from`, unless it is masked: such a copy would lock everyone out.
    pub fn inherit(acl: Acl, from: &str) -> Result<Self> {
        if acl.is_masked() {
            let message = format!(
                "cannot copy the ACL of {from} to a new node without the admin right on it; check the user and \
                 password in --auth-file or ZKLOCK_AUTH, and that its ACL grants them cdrwa"
            );
            return Err(Error::Fatal(Status::Denied, message));
        }
        Ok(Self::Inherited(acl))
    }
}

impl Client<'_> {
    /// Fails if the chroot is missing, which would make every node look missing.
    pub fn check_chroot(&mut self) -> Result<()> {
        if self.session.link.chroot().is_empty() {
            return Ok(());
        }
        match self.wait(self.stat("/")) {
            Ok(None) => Err(self.missing_chroot()),
            Ok(Some(_)) | Err(Error::Denied(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn missing_chroot(&self) -> Error {
        let chroot = self.session.link.chroot();
        Error::config(format!("the chroot {chroot} does not exist; create it, or correct the server list"))
    }
}
