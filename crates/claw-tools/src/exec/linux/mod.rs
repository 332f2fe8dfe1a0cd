//! Runs commands on Linux. A sandbox confines them, and a keeper process kills whatever they leave running.
//!
//! The gateway has threads, so a process that is forked from it must not allocate or take a lock. Everything is
//! therefore prepared before the fork, and the code that runs after the fork only makes system calls.
#![allow(unsafe_code, reason = "there is no safe way to act between fork and exec")]

mod grants;
mod keeper;
mod mounts;
mod namespaces;
mod ruleset;
mod syscalls;
#[cfg(test)]
mod tests;
mod view;

use std::{
    ffi::OsString,
    io,
    os::{
        fd::{AsRawFd as _, OwnedFd},
        unix::process::CommandExt as _,
    },
    path::Path,
    process::Command,
    ptr,
    sync::OnceLock,
};

use self::{
    grants::Grants,
    mounts::Mounts,
    namespaces::Namespaces,
    syscalls::{Filters, Network},
    view::View,
};
use super::{Confinement, Plan, SandboxGap, Shell, environment::SYSTEM_GIT_CONFIG};
use crate::received;

/// The first version of Landlock that controls the truncation of files. It came with Linux 6.2.
const MIN_LANDLOCK_VERSION: i64 = 3;
/// The first version of Landlock that keeps signals inside the sandbox. It came with Linux 6.12.
const SIGNAL_SCOPE_LANDLOCK_VERSION: i64 = 6;
/// The places where bash may be. Models write for bash, so `/bin/sh` is used only where there is none.
const BASH_PATHS: [&str; 2] = ["/bin/bash", "/usr/bin/bash"];

/// What this system offers to a sandbox.
pub(super) struct Support {
    landlock_version: i64,
    /// The answer of an earlier probe. Only full support is remembered, because a denial may be temporary.
    namespaces: OnceLock<Namespaces>,
}

impl Support {
    pub(super) fn new() -> Self {
        Self { landlock_version: landlock_version(), namespaces: OnceLock::new() }
    }

    /// Returns whether commands can be confined at all.
    pub(super) fn has_sandbox(&self) -> bool {
        self.landlock_version >= MIN_LANDLOCK_VERSION
    }

    /// Returns whether a folder inside `files/` can be hidden from a command. Until that is known, it starts a process.
    pub(super) fn can_hide_files(&self) -> bool {
        self.namespaces().is_ok_and(|namespaces| namespaces != Namespaces::None)
    }

    fn scopes_signals(&self) -> bool {
        self.landlock_version >= SIGNAL_SCOPE_LANDLOCK_VERSION
    }

    /// Returns the namespaces that a command can have. It blocks.
    fn namespaces(&self) -> io::Result<Namespaces> {
        if let Some(known) = self.namespaces.get() {
            return Ok(*known);
        }
        let found = Namespaces::probe()?;
        if found == Namespaces::MountsAndNetwork {
            _ = self.namespaces.set(found);
        }
        Ok(found)
    }

    fn gaps(&self, namespaces: Namespaces) -> Vec<SandboxGap> {
        let gaps = [
            (SandboxGap::Mounts, namespaces == Namespaces::None),
            (SandboxGap::Loopback, namespaces != Namespaces::MountsAndNetwork),
            (SandboxGap::Signals, !self.scopes_signals()),
        ];
        gaps.into_iter().filter_map(|(gap, is_missing)| is_missing.then_some(gap)).collect()
    }
}

/// Returns what confined commands lack on this system. It blocks.
pub(super) fn gaps() -> Vec<SandboxGap> {
    let support = Support::new();
    if !support.has_sandbox() {
        return Vec::new();
    }
    support.gaps(support.namespaces().unwrap_or(Namespaces::None))
}

/// Returns a shell that runs the planned command, and that ends with all its descendants when its standard input closes.
pub(super) fn shell(plan: &Plan<'_>) -> io::Result<Shell> {
    if plan.policy.settings.sandbox {
        return confined_shell(plan);
    }
    Ok(Shell {
        command: shell_command(None, &plan.call.command),
        temporary: plan.folders.temporary.clone(),
        confinement: None,
    })
}

/// Returns the variables that every command gets.
pub(super) fn environment() -> [(&'static str, OsString); 2] {
    let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    [("PATH", path.into()), ("LANG", "C.UTF-8".into())]
}

fn confined_shell(plan: &Plan<'_>) -> io::Result<Shell> {
    let support = &plan.policy.support;
    if !support.has_sandbox() {
        return Err(io::Error::other(
            "the sandbox needs Linux 6.2 or later with Landlock turned on, \
             and only `tools.exec.sandbox: false` runs commands without it",
        ));
    }
    let namespaces = support.namespaces()?;
    let own_folder = received::own_folder(&plan.call.caller)?;
    let shows_other_chats = own_folder.is_some() && namespaces == Namespaces::None;
    if shows_other_chats && !plan.call.caller.is_approved {
        return Err(io::Error::other(
            "this system denies mount namespaces, so the sandbox cannot hide other chats' files in \
             received/, and a command here needs an admin's approval",
        ));
    }
    let network = if plan.policy.settings.network || plan.call.asks_for_network {
        Network::Shared
    } else if namespaces == Namespaces::MountsAndNetwork {
        Network::Private
    } else {
        Network::Denied
    };

    let mut grants = Grants::new(plan)?;
    let (mounts, temporary) = if namespaces == Namespaces::None {
        grants.writable.push(plan.folders.temporary.clone());
        (None, plan.folders.temporary.clone())
    } else {
        let view = View::new(plan, &mut grants, own_folder)?;
        (Some(view.mounts), view.temporary)
    };
    let sandbox = Sandbox {
        ruleset: ruleset::new(&grants, support.scopes_signals())?,
        mounts,
        network,
        filters: Filters::new(network, support.scopes_signals()).map_err(io::Error::other)?,
    };
    let git_config = Path::new(SYSTEM_GIT_CONFIG).canonicalize();
    let confinement = Confinement {
        has_network: network == Network::Shared,
        shows_other_chats,
        reads_system_git_config: git_config.is_ok_and(|path| grants.allows(&path)),
        gaps: support.gaps(namespaces),
    };
    let command = shell_command(Some(sandbox), &plan.call.command);
    Ok(Shell { command, temporary, confinement: Some(confinement) })
}

/// All that confines one command, prepared before the fork.
struct Sandbox {
    ruleset: OwnedFd,
    mounts: Option<Mounts>,
    network: Network,
    filters: Filters,
}

impl Sandbox {
    /// Confines this process for good. It runs after the fork.
    fn enter(&self) -> io::Result<()> {
        if let Some(mounts) = &self.mounts {
            mounts.enter()?;
        }
        if self.network == Network::Private {
            namespaces::enter_network()?;
        }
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
        self.filters.apply(self.mounts.is_some())
    }
}

/// Returns a shell that runs `command` under a keeper, and inside `sandbox` if there is one.
fn shell_command(sandbox: Option<Sandbox>, command: &str) -> Command {
    let bash = BASH_PATHS.into_iter().find(|path| Path::new(path).exists());
    let mut shell = Command::new(bash.unwrap_or("/bin/sh"));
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
