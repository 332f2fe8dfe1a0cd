//! Decides which paths a confined command may read and write.

use std::{
    ffi::CString,
    fmt::Display,
    fs, io,
    os::unix::ffi::OsStrExt as _,
    path::{Path, PathBuf},
};

use super::check;
use crate::exec::Plan;

/// Programs, libraries and harmless facts about the machine.
const SYSTEM_PATHS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /dev/random /dev/urandom /proc/cpuinfo \
    /proc/loadavg /proc/meminfo /proc/stat /proc/uptime /proc/version /sys/devices/system/cpu";

/// What programs need from `/etc`. The rest is denied, because no list of the secrets there would be complete.
const ETC_ENTRIES: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf group host.conf \
    hostname hosts ld.so.cache ld.so.conf ld.so.conf.d locale.alias localtime magic mime.types nsswitch.conf \
    os-release passwd perl pki/ca-trust pki/tls/certs pki/tls/openssl.cnf protocols resolv.conf services \
    ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone";

/// The starts of names in `/etc` that end in a version number.
const ETC_PREFIXES: [&str; 4] = ["ImageMagick", "java", "ld-musl", "python"];

/// The settings of local software. They are hidden, although the rest of `/usr` is readable.
const LOCAL_ETC: &str = "/usr/local/etc";

/// The paths that one command may use, each with everything beneath it. They are canonical, and hold nothing hidden.
#[derive(Default)]
pub(super) struct Grants {
    pub(super) writable: Vec<PathBuf>,
    pub(super) readable: Vec<PathBuf>,
    /// Other names by which a command may know those paths, each with the path that it leads to.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    /// The folders that are readable but for something hidden, and so are granted entry by entry.
    partly_readable: Vec<PathBuf>,
}

impl Grants {
    /// Collects the paths, and fails on a setting that would expose something. It blocks.
    pub(super) fn new(plan: &Plan<'_>) -> io::Result<Self> {
        let settings = &plan.policy.settings;
        let files = &plan.folders.files;
        let secrets = plan.policy.never_readable.iter().chain(&plan.toolchains.credentials);
        let mut hidden: Vec<_> = secrets.map(|path| resolve(path)).collect();
        hidden.push(plan.folders.workspace.clone());
        let skills = resolve(&plan.folders.workspace.join("skills"));
        if hidden.iter().any(|path| path.starts_with(files) || path.starts_with(&skills)) {
            return Err(io::Error::other(
                "the gateway's config or data lies inside files/ or skills/",
            ));
        }

        let mut grants = Self::default();
        grants.writable.push(files.clone());
        if skills.exists() {
            grants.readable.push(skills.clone());
            grants.add_link(&plan.folders.workspace.join("skills"), &skills);
        }
        for named in &settings.writable {
            let path = grants.locate("writable", named, &hidden)?;
            let overlaps = |other: &PathBuf| other.starts_with(&path) || path.starts_with(other);
            if hidden.iter().chain([files, &skills]).any(overlaps) {
                return Err(refusal(
                    "writable",
                    named,
                    "it holds the gateway's config or data, or credentials",
                ));
            } else if plan.toolchains.readable.iter().any(|folder| overlaps(&resolve(folder))) {
                return Err(refusal("writable", named, "commands could then change a toolchain"));
            } else if plan.folders.scratch.starts_with(&path) {
                let problem = "sandboxes are set up there; give the gateway another TMPDIR";
                return Err(refusal("writable", named, problem));
            }
            check_writable(&path).map_err(|error| refusal("writable", named, error))?;
            grants.writable.push(path);
        }
        // Mounting a folder covers the mounts beneath it, so the outer ones must come first.
        grants.writable.sort_unstable();
        for path in plan.policy.never_readable.iter().chain([&plan.call.caller.workspace]) {
            if grants.is_replaceable(path)? {
                return Err(io::Error::other(
                    "a link to the gateway's config or data lies inside a folder that commands can write to",
                ));
            }
        }
        for named in &settings.writable {
            grants.check_fixed("writable", named)?;
        }
        for (key, paths) in
            [("readable", &settings.readable), ("toolchains", &plan.toolchains.readable)]
        {
            for named in paths {
                let path = grants.locate(key, named, &hidden)?;
                grants.check_fixed(key, named)?;
                grants.add_readable_except(path, &hidden);
            }
        }
        hidden.push(resolve(LOCAL_ETC.as_ref()));
        for path in system_paths().filter_map(|path| path.canonicalize().ok()) {
            grants.add_readable_except(path, &hidden);
        }
        Ok(grants)
    }

    /// Returns whether a command may read the canonical `path`.
    pub(super) fn allows(&self, path: &Path) -> bool {
        self.writable.iter().chain(&self.readable).any(|granted| path.starts_with(granted))
    }

    /// Returns whether a command may read the canonical `folder`, apart from anything hidden in it.
    pub(super) fn opens(&self, folder: &Path) -> bool {
        self.allows(folder) || self.partly_readable.iter().any(|partly| partly == folder)
    }

    /// Returns the canonical form of a path that the setting `key` names.
    fn locate(&mut self, key: &str, named: &Path, hidden: &[PathBuf]) -> io::Result<PathBuf> {
        let path = named.canonicalize().map_err(|error| refusal(key, named, error))?;
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return Err(refusal(
                key,
                named,
                "it is part of the gateway's config or data, or holds credentials",
            ));
        }
        self.add_link(named, &path);
        Ok(path)
    }

    /// Refuses a path that a command could replace with a link, since the next command would be given its target.
    fn check_fixed(&self, key: &str, named: &Path) -> io::Result<()> {
        if self.is_replaceable(named)? {
            return Err(refusal(key, named, "it lies inside a folder that commands can write to"));
        }
        Ok(())
    }

    /// Returns whether one of the folders on the way to `path` is writable.
    fn is_replaceable(&self, path: &Path) -> io::Result<bool> {
        let path = std::path::absolute(path)?;
        let mut folders = path.ancestors().skip(1).map(resolve);
        Ok(folders.any(|folder| self.writable.iter().any(|writable| folder.starts_with(writable))))
    }

    fn add_link(&mut self, name: &Path, target: &Path) {
        if name != target {
            self.links.push((name.into(), target.into()));
        }
    }

    /// Grants reading of everything beneath `path`, except for the `hidden` paths.
    ///
    /// Landlock rules cannot have exceptions, so a folder that holds a hidden path is granted entry by entry.
    fn add_readable_except(&mut self, path: PathBuf, hidden: &[PathBuf]) {
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return;
        }
        if let Ok(target) = path.read_link() {
            self.links.push((path, target));
        } else if hidden.iter().any(|hidden| hidden.starts_with(&path)) {
            entries(&path).for_each(|entry| self.add_readable_except(entry, hidden));
            self.partly_readable.push(path);
        } else {
            self.readable.push(path);
        }
    }
}

fn refusal(key: &str, path: &Path, problem: impl Display) -> io::Error {
    io::Error::other(format!("`tools.exec.{key}` names {}: {problem}", path.display()))
}

/// Fails unless the gateway itself may write to `path`. A command's view must not lift a read-only mount.
fn check_writable(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string.
    check(unsafe { libc::access(path.as_ptr(), libc::W_OK) })
}

/// Returns the system paths that every command may read.
fn system_paths() -> impl Iterator<Item = PathBuf> {
    let etc = Path::new("/etc");
    let versioned = entries(etc).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        ETC_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    });
    let named = ETC_ENTRIES.split_whitespace().map(|name| etc.join(name));
    SYSTEM_PATHS.split_whitespace().map(PathBuf::from).chain(named).chain(versioned)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Makes `path` canonical as far as it exists.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.clone(),
    })
}
