//! Enters new namespaces, and finds out which of them this system allows.

use std::{
    ffi::CStr,
    io, mem,
    os::unix::process::CommandExt as _,
    process::{Command, Stdio},
};

use super::{check, mounts};

/// The namespaces that a command can be given. The numbers are the exit codes of the probe.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Namespaces {
    None = 10,
    Mounts = 11,
    MountsAndNetwork = 12,
}

impl Namespaces {
    /// Tries the namespaces in a process that then exits. It blocks.
    ///
    /// Finding out first lets the real command treat every failure as an error, instead of going on with less.
    pub(super) fn probe() -> io::Result<Self> {
        let ids = IdMaps::new();
        let try_them = move || -> io::Result<()> {
            let allowed = if enter_mounts(&ids).and_then(|()| mounts::probe()).is_err() {
                Self::None
            } else if enter_network().is_err() {
                Self::Mounts
            } else {
                Self::MountsAndNetwork
            };
            // SAFETY: this is the child of a fork, which has nothing to clean up.
            unsafe { libc::_exit(allowed as _) }
        };
        // The program is never started, because the child exits before that.
        let mut child = Command::new("/bin/sh");
        // SAFETY: `try_them` makes only system calls, and neither allocates, locks nor panics.
        unsafe { child.pre_exec(try_them) };
        let code = child.stdin(Stdio::null()).status()?.code();
        // Some seccomp profiles kill a process that asks for a namespace.
        let mut allowed = [Self::Mounts, Self::MountsAndNetwork].into_iter();
        Ok(allowed.find(|allowed| code == Some(*allowed as _)).unwrap_or(Self::None))
    }
}

/// The lines that keep the gateway's user and group the same in a user namespace, prepared before the fork.
pub(super) struct IdMaps {
    user: String,
    group: String,
}

impl IdMaps {
    pub(super) fn new() -> Self {
        // SAFETY: this call has no preconditions.
        let uid = unsafe { libc::geteuid() };
        // SAFETY: this call has no preconditions.
        let gid = unsafe { libc::getegid() };
        Self { user: format!("{uid} {uid} 1"), group: format!("{gid} {gid} 1") }
    }
}

/// Enters a new mount namespace. Without the privilege for that, it enters a new user namespace too.
pub(super) fn enter_mounts(ids: &IdMaps) -> io::Result<()> {
    unshare(libc::CLONE_NEWNS).or_else(|_| {
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/gid_map", &ids.group)?;
        write(c"/proc/self/uid_map", &ids.user)
    })
}

/// Enters a network that has nothing but a loopback of its own. It needs the privilege from [`enter_mounts`].
pub(super) fn enter_network() -> io::Result<()> {
    unshare(libc::CLONE_NEWNET)?;
    // SAFETY: a zeroed request is valid and has the layout that the call expects. The socket is this function's own.
    unsafe {
        let socket = libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0);
        check(socket)?;
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[0] = b'l' as _;
        request.ifr_name[1] = b'o' as _;
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        let is_up = check(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &request));
        libc::close(socket);
        is_up
    }
}

fn unshare(flags: libc::c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    check(unsafe { libc::unshare(flags) })
}

/// Writes `text` to an existing file, without allocating.
fn write(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: the path is a C string, `text` has the stated length, and the descriptor is this function's own.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        check(file)?;
        let written = check(libc::write(file, text.as_ptr().cast(), text.len()) as i64);
        libc::close(file);
        written
    }
}
