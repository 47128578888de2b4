//! Looking names up, in a binary that has glibc linked into it.

use std::ffi::{c_char, c_int};

/// Keeps glibc to the sources that are built in. It would otherwise load each module that `nsswitch.conf`
/// names, and one that was built for another glibc can crash it.
#[expect(unsafe_code, reason = "only glibc's own function can do this")]
pub fn use_no_modules() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"services", c"files")] {
        // SAFETY: both are C strings that last for ever, and `main` calls this before it starts a thread.
        // A failure leaves glibc as it was.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
