//! The settings of credentials and TLS.

use std::collections::BTreeMap;
use std::env;

use anyhow::Result;

use super::{Origin, Setting, parse_switch, read_text};
use crate::exit::Status;
use crate::zk::{Credentials, Tls};

const AUTH_VARIABLE: &str = "ZKLOCK_AUTH";

pub(super) fn credentials(found: &BTreeMap<&str, Setting>) -> Result<Option<Credentials>> {
    let [switch, keytab, service] = ["kerberos", "kerberos-keytab", "kerberos-service"].map(|name| found.get(name));
    let switch = if is_on(switch)? { switch } else { None };
    match (password(found.get("auth-file"))?, switch.or(keytab).or(service)) {
        (password, None) => Ok(password),
        (None, Some(_)) => kerberos(keytab, service).map(Some),
        (Some(_), Some(kerberos)) => Err(Status::Config.because(format!(
            "both {} and a password (--auth-file or {AUTH_VARIABLE}) are set; use only one",
            kerberos.source()
        ))),
    }
}

fn is_on(switch: Option<&Setting>) -> Result<bool> {
    switch.map_or(Ok(false), |switch| switch.parse(parse_switch))
}

#[cfg(not(feature = "kerberos"))]
fn kerberos(_keytab: Option<&Setting>, _service: Option<&Setting>) -> Result<Credentials> {
    Err(Status::Config.because(
        "this zklock is built without Kerberos; install the zklock-kerberos package, or add --features kerberos to cargo install",
    ))
}

#[cfg(feature = "kerberos")]
fn kerberos(keytab: Option<&Setting>, service: Option<&Setting>) -> Result<Credentials> {
    let check_service = |text: &str| {
        let is_valid = |part: &str| !part.is_empty() && !part.contains(['@', '/', ' ', '\0']);
        let usage = "expected NAME or NAME/INSTANCE; the realm comes from krb5.conf";
        if text.splitn(2, '/').all(is_valid) { Ok(text.to_owned()) } else { Err(usage.into()) }
    };
    let check_keytab = |file: &std::path::Path| {
        // Every version of the format starts with this byte.
        let mut start = [0];
        match std::fs::File::open(file).and_then(|mut file| std::io::Read::read(&mut file, &mut start)) {
            Ok(_) if start == [5] => Ok(file.to_owned()),
            Ok(_) => Err("it is no keytab".into()),
            Err(error) => Err(error.to_string()),
        }
    };
    let service = service.map_or(Ok("zookeeper".into()), |service| service.parse(check_service))?;
    let keytab = keytab.map(|keytab| keytab.use_file(check_keytab)).transpose()?;
    Ok(Credentials::Kerberos(crate::zk::Kerberos::new(&service, keytab.as_deref())))
}

fn password(file: Option<&Setting>) -> Result<Option<Credentials>> {
    let inline = env::var_os(AUTH_VARIABLE).filter(|text| !text.is_empty());
    match (inline, file.map(|file| &file.origin)) {
        (Some(_), Some(Origin::Environment)) => {
            Err(Status::Config.because(format!("both {AUTH_VARIABLE} and ZKLOCK_AUTH_FILE are set; unset one")))
        }
        (Some(text), None | Some(Origin::File(_))) => {
            step!("credentials from {AUTH_VARIABLE}");
            let credentials = text.to_string_lossy().trim_start_matches('\u{feff}').parse();
            credentials.map(Some).map_err(|why| Status::Config.because(format!("invalid {AUTH_VARIABLE}: {why}")))
        }
        _ => file.map(|file| file.read(str::parse)).transpose(),
    }
}

pub(super) fn tls(found: &BTreeMap<&str, Setting>) -> Result<Option<Tls>> {
    let [switch, authorities, certificate, key] = ["tls", "tls-ca", "tls-cert", "tls-key"].map(|name| found.get(name));
    if !is_on(switch)? && authorities.or(certificate).or(key).is_none() {
        return Ok(None);
    }
    let tls = match authorities {
        Some(file) => file.read(Tls::trusting)?,
        None => {
            let bundle = openssl_probe::probe().cert_file.and_then(|file| Tls::trusting(&read_text(&file).ok()?).ok());
            bundle.ok_or_else(|| Status::Config.because("this system has no trusted authorities; set --tls-ca"))?
        }
    };
    match (certificate, key) {
        (None, None) => Ok(Some(tls)),
        (Some(certificate), Some(key)) => {
            let certificate = certificate.read(|pem| Tls::trusting(pem).map(|_| pem.to_owned()))?;
            key.read(|key| tls.clone().identified_by(&certificate, key)).map(Some)
        }
        (Some(half), None) | (None, Some(half)) => Err(half.invalid("tls-cert and tls-key go together")),
    }
}
