//! What zklock needs of MIT's GSSAPI library beyond the `libgssapi` crate.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use libgssapi::error::{Error, MajorFlags};
use libgssapi_sys as gss;

unsafe extern "C" {
    /// Sets the calling thread's ticket cache. See <gssapi/gssapi_krb5.h>.
    fn gss_krb5_ccache_name(minor: *mut u32, name: *const c_char, old_name: *mut *const c_char) -> u32;
}

/// Makes this ticket cache the default of the calling thread. The environment, which the job inherits, stays as it is.
pub fn use_cache(cache: &CStr) {
    // SAFETY: the library copies the name, and the last pointer may be null.
    unsafe { gss_krb5_ccache_name(&mut 0, cache.as_ptr(), null_mut()) };
}

/// Asks the KDC for a ticket for the keytab's first principal, and puts it in the cache.
pub fn log_in(keytab: &CStr, cache: &CStr) -> Result<(), Error> {
    let element =
        |key: &CStr, value: &CStr| gss::gss_key_value_element_desc { key: key.as_ptr(), value: value.as_ptr() };
    let mut elements = [element(c"client_keytab", keytab), element(c"ccache", cache)];
    let store = gss::gss_key_value_set_desc { count: elements.len() as u32, elements: elements.as_mut_ptr() };
    let kerberos = libgssapi::oid::GSS_MECH_KRB5;
    let mut mechanism = gss::gss_OID_desc { length: kerberos.len() as u32, elements: kerberos.as_ptr() as *mut c_void };
    let mut mechanisms = gss::gss_OID_set_desc { count: 1, elements: &raw mut mechanism };
    let (mut minor, mut credential, usage) = (0, null_mut(), gss::GSS_C_INITIATE as i32);
    // SAFETY: each pointer is null where that is allowed, or to a value that outlives the call and is only read,
    // or to a local for a result. Releasing no credential does nothing.
    let major = unsafe {
        let major = gss::gss_acquire_cred_from(
            &mut minor,
            null_mut(),
            gss::_GSS_C_INDEFINITE,
            &mut mechanisms,
            usage,
            &store,
            &mut credential,
            null_mut(),
            null_mut(),
        );
        gss::gss_release_cred(&mut 0, &mut credential);
        major
    };
    if major == gss::GSS_S_COMPLETE { Ok(()) } else { Err(Error { major: MajorFlags::from_bits_retain(major), minor }) }
}

type Pointer = *mut c_void;

/// Stands in front of the library's function of this name, and takes delegation out of what is asked for.
/// `rsasl` asks for every flag, which would hand the user's ticket-granting ticket to the server.
///
/// # Safety
/// As for the library's function.
#[unsafe(no_mangle)]
unsafe extern "C" fn gss_init_sec_context(
    minor: Pointer,
    credential: Pointer,
    context: Pointer,
    target: Pointer,
    mechanism: Pointer,
    flags: u32,
    lifetime: u32,
    bindings: Pointer,
    input: Pointer,
    used_mechanism: Pointer,
    output: Pointer,
    granted_flags: Pointer,
    granted_lifetime: Pointer,
) -> u32 {
    type P = Pointer;
    type Original = unsafe extern "C" fn(P, P, P, P, P, u32, u32, P, P, P, P, P, P) -> u32;
    let flags = flags & !(gss::GSS_C_DELEG_FLAG | gss::GSS_C_DELEG_POLICY_FLAG);
    // SAFETY: the next symbol of this name is the library's function, of RFC 2744's signature, and gets the caller's
    // pointers unchanged.
    unsafe {
        let original: Option<Original> =
            std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"gss_init_sec_context".as_ptr()));
        original.expect("the library is linked")(
            minor,
            credential,
            context,
            target,
            mechanism,
            flags,
            lifetime,
            bindings,
            input,
            used_mechanism,
            output,
            granted_flags,
            granted_lifetime,
        )
    }
}
