//! Applies the mounts of a command's [view](super::view) of the file system.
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

use super::{
    check,
    namespaces::{self, IdMaps},
};

/// The mounts to make, prepared before the fork.
pub(super) struct Mounts {
    ids: IdMaps,
    /// Each path, and the place at which it is to appear. They are mounted in this order.
    binds: Vec<(CString, CString)>,
    /// The mounts that stay writable, by their paths in the finished view.
    writable: Vec<CString>,
    working_folder: CString,
}

impl Mounts {
    pub(super) fn new(working_folder: &Path) -> io::Result<Self> {
        Ok(Self {
            ids: IdMaps::new(),
            binds: Vec::new(),
            writable: Vec::new(),
            working_folder: c_string(working_folder)?,
        })
    }

    /// Makes `source` appear at `target`, together with the mounts that are beneath it by then.
    pub(super) fn bind(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        self.binds.push((c_string(source)?, c_string(target)?));
        Ok(())
    }

    /// Leaves the mount at `path` writable. Every other mount becomes read-only.
    pub(super) fn keep_writable(&mut self, path: &Path) -> io::Result<()> {
        self.writable.push(c_string(path)?);
        Ok(())
    }

    /// Moves this process into the view. It runs after the fork.
    pub(super) fn enter(&self) -> io::Result<()> {
        namespaces::enter_mounts(&self.ids)?;
        make_private()?;
        for (source, target) in &self.binds {
            mount(source, target, libc::MS_BIND)?;
        }
        set_read_only(c"/", true)?;
        for path in &self.writable {
            set_read_only(path, false)?;
        }
        // The working directory is still on the old, read-only mount, so it has to be entered again.
        // SAFETY: the path is a C string.
        check(unsafe { libc::chdir(self.working_folder.as_ptr()) })
    }
}

/// Tries each kind of call that a view needs. It runs in a new mount namespace.
pub(super) fn probe() -> io::Result<()> {
    make_private()?;
    mount(c"/dev", c"/dev", libc::MS_BIND)?;
    set_read_only(c"/", true)
}

/// Keeps later mounts from showing outside the namespace.
fn make_private() -> io::Result<()> {
    mount(c"/", c"/", libc::MS_PRIVATE)
}

fn c_string(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    // SAFETY: the paths are C strings, and these flags take neither a type nor data.
    check(unsafe {
        libc::mount(
            source.as_ptr(),
            target.as_ptr(),
            ptr::null(),
            flags | libc::MS_REC,
            ptr::null(),
        )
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
