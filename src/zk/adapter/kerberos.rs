//! Kerberos tickets. The client crate would ask the KDC on the thread that polls it, and hide any error.
//! So the ticket is fetched first, on another thread, and the crate then finds it in the cache.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use libgssapi::context::{ClientCtx, CtxFlags};
use libgssapi::credential::{Cred, CredUsage};
use libgssapi::error::Error;
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, OidSet};
use zookeeper_client::SaslOptions;

use super::failure::Failure;
use crate::background;
use crate::sys::gssapi;

/// KRB5_KDC_UNREACH, KRB5_REALM_CANT_RESOLVE and KRB5KDC_ERR_SVC_UNAVAILABLE, of <krb5.h>.
const KDC_IS_DOWN: [i32; 3] = [-1_765_328_228, -1_765_328_164, -1_765_328_355];

static FETCHES_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Tells whether some connection is still waiting for its ticket.
pub fn is_awaiting_kdc() -> bool {
    FETCHES_UNDER_WAY.load(Relaxed) > 0
}

#[derive(Clone)]
pub struct Kerberos {
    /// The first part of the servers' principals.
    service: String,
    /// Their second part, if that is not each server's name.
    instance: Option<String>,
    /// The keytab to log in with; None to use the user's own ticket cache.
    keytab: Option<CString>,
    /// The cache in memory that was last filled from the keytab.
    cache: Arc<Mutex<Option<CString>>>,
}

impl Kerberos {
    /// Sets up logins to servers whose `service` is `NAME` or `NAME/INSTANCE`.
    pub fn new(service: &str, keytab: Option<&Path>) -> Self {
        let (service, instance) =
            service.split_once('/').map_or((service, None), |(name, host)| (name, Some(host.into())));
        let keytab = keytab.map(|file| CString::new([b"FILE:", file.as_os_str().as_bytes()].concat()));
        let keytab = keytab.map(|name| name.expect("the file was opened by this name"));
        Self { service: service.into(), instance, keytab, cache: <_>::default() }
    }

    pub(super) fn sasl(&self, host: &str) -> SaslOptions {
        SaslOptions::gssapi().with_username(self.service.clone()).with_hostname(self.instance_for(host)).into()
    }

    /// Makes sure that the calling thread's cache has a ticket for this server.
    pub(super) async fn prepare(&self, host: &str) -> Result<(), Failure> {
        let (this, instance) = (self.clone(), self.instance_for(host));
        let fetch = move || {
            FETCHES_UNDER_WAY.fetch_add(1, Relaxed);
            let fetched = this.fetch(&instance).map_err(|error| this.explain(&instance, error));
            FETCHES_UNDER_WAY.fetch_sub(1, Relaxed);
            fetched
        };
        // A holder whose job has filled a limit on threads must still reconnect.
        let cache = if let Ok(fetching) = background::start(fetch.clone()) { fetching.await } else { fetch() };
        cache?.inspect(|cache| gssapi::use_cache(cache));
        Ok(())
    }

    fn instance_for(&self, host: &str) -> String {
        self.instance.as_deref().unwrap_or(host).into()
    }

    /// Returns the cache that has the ticket, unless that is the user's own.
    fn fetch(&self, instance: &str) -> Result<Option<CString>, Error> {
        let Some(keytab) = &self.keytab else { return self.get_service_ticket(instance).map(|()| None) };
        let try_cache = |cache: CString| {
            gssapi::use_cache(&cache);
            self.get_service_ticket(instance).map(|()| Some(cache))
        };
        let last = self.cache.lock().expect("no holder panics").clone();
        if let Some(Ok(cache)) = last.map(try_cache) {
            return Ok(cache);
        }
        // A new cache, as the old one may still serve for other servers if this fails.
        let cache = CString::new(format!("MEMORY:zklock-{}", fastrand::u64(..))).expect("it has no NUL");
        gssapi::log_in(keytab, &cache)?;
        try_cache(cache).inspect(|cache| self.cache.lock().expect("no holder panics").clone_from(cache))
    }

    /// Takes the same first step as the client crate, which leaves the ticket in the thread's cache.
    fn get_service_ticket(&self, instance: &str) -> Result<(), Error> {
        let server = Name::new(format!("{}@{instance}", self.service).as_bytes(), Some(&GSS_NT_HOSTBASED_SERVICE))?;
        let mut mechanisms = OidSet::new()?;
        mechanisms.add(&GSS_MECH_KRB5)?;
        let credential = Cred::acquire(None, None, CredUsage::Initiate, Some(&mechanisms))?;
        ClientCtx::new(Some(credential), server, CtxFlags::empty(), Some(&GSS_MECH_KRB5)).step(None, None).map(drop)
    }

    /// Puts an error into words. The library keeps the details only for the thread that met it.
    fn explain(&self, instance: &str, error: Error) -> Failure {
        let text = error.to_string();
        let detail = text.split_once(" (").and_then(|(_, detail)| detail.strip_suffix(')')).unwrap_or(&text);
        let is_lasting = !KDC_IS_DOWN.contains(&(error.minor as i32));
        let cure = match self.keytab {
            _ if !is_lasting => "",
            Some(_) => "; check --kerberos-keytab and --kerberos-service",
            None => "; run kinit or set --kerberos-keytab, and check --kerberos-service",
        };
        Failure::NoTicket {
            why: format!("no Kerberos ticket for {}/{instance}: {detail}{cure}", self.service),
            is_lasting,
        }
    }
}
