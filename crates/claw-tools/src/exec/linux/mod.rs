//! Runs commands on Linux. A sandbox confines them, and a keeper process kills whatever they leave running.
//!
//! The gateway has threads, so a process that is forked from it must not allocate or take a lock. Everything is
//! therefore prepared before the fork, and the code that runs after the fork only makes system calls.
#![allow(unsafe_code, reason = "there is no safe way to act between fork and exec")]

mod keeper;
mod mounts;
mod paths;
mod syscalls;
#[cfg(test)]
mod tests;

use std::{
    io,
    os::{
        fd::{AsRawFd as _, OwnedFd},
        unix::process::CommandExt as _,
    },
    process::Command,
    ptr,
};

use self::{mounts::Mounts, syscalls::Filters};
use super::{Folders, Policy};

/// The first version of Landlock that controls the truncation of files. It came with Linux 6.2.
const MIN_LANDLOCK_VERSION: i64 = 3;
/// The first version of Landlock that keeps signals inside the sandbox. It came with Linux 6.12.
const SIGNAL_SCOPE_LANDLOCK_VERSION: i64 = 6;

/// Returns a shell that runs `command`, and that ends with all its descendants when its standard input closes.
pub(super) fn shell(command: &str, policy: &Policy, folders: &Folders) -> io::Result<Command> {
    let sandbox =
        policy.settings.sandbox.then(|| Sandbox::new(policy, folders, landlock_version()));
    Ok(shell_command(sandbox.transpose()?, command))
}

/// Returns the variables that every command gets.
pub(super) fn environment() -> [(&'static str, &'static str); 2] {
    [("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), ("LANG", "C.UTF-8")]
}

/// All that confines one command, prepared before the fork.
struct Sandbox {
    ruleset: OwnedFd,
    mounts: Option<Mounts>,
    filters: Filters,
}

impl Sandbox {
    fn new(policy: &Policy, folders: &Folders, landlock_version: i64) -> io::Result<Self> {
        if landlock_version < MIN_LANDLOCK_VERSION {
            return Err(io::Error::other(
                "the sandbox needs Linux 6.2 or later with Landlock turned on, \
                 and only `tools.exec.sandbox: false` runs commands without it",
            ));
        }
        let scopes_signals = landlock_version >= SIGNAL_SCOPE_LANDLOCK_VERSION;
        Ok(Self {
            ruleset: paths::ruleset(policy, folders, scopes_signals)?,
            mounts: Some(Mounts::new(folders)?),
            filters: Filters::new(policy.settings.network, scopes_signals)
                .map_err(io::Error::other)?,
        })
    }

    /// Confines this process for good. It runs after the fork.
    fn enter(&self) -> io::Result<()> {
        let read_only = self.mounts.as_ref().map_or(Ok(false), Mounts::enter)?;
        // The header of `capset` names version 3 of its interface, and process 0, which means this one.
        let header = [0x2008_0522_u32, 0];
        // The effective, permitted and inheritable sets take two words each.
        let no_capabilities = [0_u32; 6];
        let no_core_dumps = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: these are system calls whose pointers lead to live values with the layout that the kernel expects.
        unsafe {
            check(libc::setrlimit(libc::RLIMIT_CORE, &no_core_dumps))?;
            // This also keeps root from getting its capabilities back at `exec`.
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize))?;
            check(libc::syscall(libc::SYS_capset, &header, &no_capabilities))?;
            check(libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0))?;
            // Landlock does not check files that are open already, so inherited descriptors must close at `exec`.
            check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        }
        self.filters.apply(read_only)
    }
}

/// Returns a shell that runs `command` under a keeper, and inside `sandbox` if there is one.
fn shell_command(sandbox: Option<Sandbox>, command: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "--", command]);
    let prepare = move || {
        // SAFETY: this is the child of a fork, and the keeper never returns into it.
        unsafe { keeper::fork()? };
        sandbox.as_ref().map_or(Ok(()), Sandbox::enter)?;
        // SAFETY: system calls on a C string and on descriptors that only this process uses.
        unsafe {
            // This is opened inside the sandbox, so that the descriptor belongs to a read-only mount.
            let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            check(null)?;
            check(libc::dup2(null, libc::STDIN_FILENO))?;
            // Both streams share one pipe, which keeps the output in order.
            check(libc::dup2(libc::STDOUT_FILENO, libc::STDERR_FILENO))
        }
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates, locks nor panics.
    unsafe { shell.pre_exec(prepare) };
    shell
}

/// Returns the kernel's version of Landlock, or a negative number if it has no Landlock.
fn landlock_version() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, ASK_VERSION)
            as _
    }
}

/// Turns the negative result of a system call into its error.
fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
