//! A private view of the file system in which only a command's own folders are writable.
//!
//! Landlock does not guard modes, owners, times or extended attributes, but a read-only mount does. Containers often
//! deny the namespace that this needs; seccomp then refuses such changes everywhere.

use std::{
    ffi::{CStr, CString},
    io,
    os::unix::ffi::OsStrExt as _,
    path::Path,
    ptr,
};

use super::{Folders, check};

/// The paths and id maps for the view, prepared before the fork.
pub(super) struct Mounts {
    files: CString,
    scratch: CString,
    uid_map: String,
    gid_map: String,
}

impl Mounts {
    pub(super) fn new(folders: &Folders) -> io::Result<Self> {
        let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes());
        // SAFETY: this call has no preconditions.
        let uid = unsafe { libc::geteuid() };
        // SAFETY: this call has no preconditions.
        let gid = unsafe { libc::getegid() };
        Ok(Self {
            files: c_string(&folders.files)?,
            scratch: c_string(&folders.scratch)?,
            uid_map: format!("{uid} {uid} 1"),
            gid_map: format!("{gid} {gid} 1"),
        })
    }

    /// Moves this process into the view, and returns `false` if the system does not allow it. It runs after the fork.
    pub(super) fn enter(&self) -> io::Result<bool> {
        let writable = [&self.files, &self.scratch];
        let is_read_only = self
            .unshare()
            // Without this the mounts below would show outside the namespace.
            .and_then(|()| mount(c"/", libc::MS_PRIVATE))
            .and_then(|()| writable.iter().try_for_each(|path| mount(path, libc::MS_BIND)))
            .and_then(|()| set_read_only(c"/", true))
            .is_ok();
        if is_read_only {
            writable.iter().try_for_each(|path| set_read_only(path, false))?;
        }
        // The working directory is still on the old, read-only mount, so it has to be entered again.
        // SAFETY: the path is a C string.
        check(unsafe { libc::chdir(self.files.as_ptr()) })?;
        Ok(is_read_only)
    }

    /// Enters a new mount namespace. Without the privilege for that, it enters a new user namespace too.
    fn unshare(&self) -> io::Result<()> {
        // SAFETY: the call takes no pointers.
        let unshare = |flags| check(unsafe { libc::unshare(flags) });
        unshare(libc::CLONE_NEWNS).or_else(|_| {
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/gid_map", &self.gid_map)?;
            write(c"/proc/self/uid_map", &self.uid_map)
        })
    }
}

fn mount(path: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    // SAFETY: the path is a C string, and these flags take neither a type nor data.
    check(unsafe {
        libc::mount(path.as_ptr(), path.as_ptr(), ptr::null(), flags | libc::MS_REC, ptr::null())
    })
}

/// Makes a whole tree of mounts read-only, or makes one mount writable again.
fn set_read_only(path: &CStr, read_only: bool) -> io::Result<()> {
    // This is a `mount_attr`: the flags to set, the flags to clear, and two unused fields. Bit 0 is "read-only".
    let change = [u64::from(read_only), u64::from(!read_only), 0, 0];
    let flags = if read_only { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the path is a C string, and `change` has the stated size.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    })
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
