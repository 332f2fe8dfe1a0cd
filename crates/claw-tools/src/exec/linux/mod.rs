//! Commands on Linux: a keeper that ends them, and a sandbox that confines them.
//!
//! The gateway has threads, so a process forked from it may not allocate or lock. All is therefore prepared before
//! the fork, and what runs after it makes only system calls.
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

/// The first Landlock that guards truncation, in Linux 6.2.
const LEAST_LANDLOCK: i64 = 3;
/// The first Landlock that keeps signals inside the sandbox, in Linux 6.12.
const SCOPING_LANDLOCK: i64 = 6;

/// Returns a shell that runs `command`, and that ends with all its descendants when its standard input closes.
pub(super) fn shell(command: &str, policy: &Policy, folders: &Folders) -> io::Result<Command> {
    let sandbox =
        policy.settings.sandbox.then(|| Sandbox::new(policy, folders, landlock_version()));
    Ok(shell_in(sandbox.transpose()?, command))
}

/// Returns the variables that every command gets.
pub(super) fn environment() -> [(&'static str, &'static str); 2] {
    [("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), ("LANG", "C.UTF-8")]
}

struct Sandbox {
    ruleset: OwnedFd,
    mounts: Option<Mounts>,
    filters: Filters,
}

impl Sandbox {
    fn new(policy: &Policy, folders: &Folders, landlock: i64) -> io::Result<Self> {
        if landlock < LEAST_LANDLOCK {
            return Err(io::Error::other(
                "the sandbox needs Linux 6.2 or later with Landlock turned on, \
                 and only `tools.exec.sandbox: false` runs commands without it",
            ));
        }
        let scoped = landlock >= SCOPING_LANDLOCK;
        Ok(Self {
            ruleset: paths::ruleset(policy, folders, scoped)?,
            mounts: Some(Mounts::new(folders)?),
            filters: Filters::new(policy.settings.network, scoped).map_err(io::Error::other)?,
        })
    }

    /// Confines this process for good. It runs after the fork.
    fn enter(&self) -> io::Result<()> {
        let read_only = self.mounts.as_ref().map_or(Ok(false), Mounts::enter)?;
        // Version 3 of the interface, this process, and two empty halves of its three sets.
        let (header, none) = ([0x2008_0522_u32, 0], [0_u32; 6]);
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: these are system calls whose pointers lead to live values with the layout that the kernel expects.
        unsafe {
            check(libc::setrlimit(libc::RLIMIT_CORE, &no_core))?;
            // This also keeps root from getting its capabilities back at `exec`.
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize))?;
            check(libc::syscall(libc::SYS_capset, &header, &none))?;
            check(libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0))?;
            // What the gateway inherited is open already, so Landlock would not be asked about it.
            check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        }
        self.filters.apply(read_only)
    }
}

fn shell_in(sandbox: Option<Sandbox>, command: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "--", command]);
    let prepare = move || {
        // SAFETY: this is the child of a fork, and the keeper never returns into it.
        unsafe { keeper::fork()? };
        sandbox.as_ref().map_or(Ok(()), Sandbox::enter)?;
        // SAFETY: system calls on a C string and on descriptors that only this process uses.
        unsafe {
            // Opened only now, so that the descriptor belongs to a read-only mount.
            let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            check(null)?;
            check(libc::dup2(null, libc::STDIN_FILENO))?;
            // One pipe keeps the order in which things were printed.
            check(libc::dup2(libc::STDOUT_FILENO, libc::STDERR_FILENO))
        }
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates, locks nor panics.
    unsafe { shell.pre_exec(prepare) };
    shell
}

/// Returns the kernel's Landlock ABI, which is negative if it has none.
fn landlock_version() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, ASK_VERSION)
            as _
    }
}

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
