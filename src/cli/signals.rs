//! Keeps signals away from work that must not be cut short.

/// Holds back Ctrl-C and other signals until the work is done. A thread that it starts never takes one.
pub fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `sigset_t` is plain data, and each call only reads or writes the sets that it is given.
    let earlier = unsafe {
        let (mut all, mut earlier) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut earlier);
        earlier
    };
    let outcome = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &earlier, std::ptr::null_mut()) };
    outcome
}
