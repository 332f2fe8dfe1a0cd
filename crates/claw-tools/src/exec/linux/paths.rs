//! Which paths a confined command may read and write, as a Landlock ruleset.

use std::{
    fs, io,
    os::{fd::OwnedFd, unix::fs::OpenOptionsExt as _},
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible as _, PathBeneath, Ruleset,
    RulesetAttr as _, RulesetCreated, RulesetCreatedAttr as _, Scope,
};

use super::{Folders, Policy};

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

const WRITABLE_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// The version whose rights are used. Every supported kernel has them all, so none is silently left out.
const LANDLOCK_ABI: ABI = ABI::V3;

/// Returns the rules for one command. With `scopes_signals`, they also keep its signals inside the sandbox.
pub(super) fn ruleset(
    policy: &Policy,
    folders: &Folders,
    scopes_signals: bool,
) -> io::Result<OwnedFd> {
    let all = AccessFs::from_all(LANDLOCK_ABI);
    let read = AccessFs::from_read(LANDLOCK_ABI);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    if scopes_signals {
        ruleset =
            ruleset.and_then(|ruleset| ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket));
    }
    let mut rules = Rules(ruleset.and_then(Ruleset::create).map_err(io::Error::other)?);

    let mut hidden: Vec<_> = policy.never_readable.iter().map(|path| resolve(path)).collect();
    hidden.push(folders.workspace.clone());
    let skills = resolve(&folders.workspace.join("skills"));
    if hidden.iter().any(|path| path.starts_with(&folders.files) || path.starts_with(&skills)) {
        return Err(io::Error::other("the gateway's config or data lies inside files/ or skills/"));
    }
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    rules.allow(&folders.files, write)?;
    rules.allow(&folders.scratch, write)?;
    rules.allow(&skills, read)?;
    for device in WRITABLE_DEVICES {
        rules.allow(device.as_ref(), AccessFs::ReadFile | AccessFs::WriteFile)?;
    }

    for path in &policy.settings.readable {
        let refuse = |problem: &dyn std::fmt::Display| {
            io::Error::other(format!("`tools.exec.readable` names {}: {problem}", path.display()))
        };
        let path = path.canonicalize().map_err(|error| refuse(&error))?;
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return Err(refuse(&"it is part of the gateway's config or data"));
        }
        rules.allow_reading_except(&path, &hidden)?;
    }
    hidden.push(resolve(LOCAL_ETC.as_ref()));
    for path in system_paths().filter_map(|path| path.canonicalize().ok()) {
        rules.allow_reading_except(&path, &hidden)?;
    }
    Option::from(rules.0).ok_or_else(|| io::Error::other("Landlock is not available"))
}

struct Rules(RulesetCreated);

impl Rules {
    /// Grants `access` to `path` and everything beneath it. A missing path is skipped.
    fn allow(&mut self, path: &Path, mut access: BitFlags<AccessFs>) -> io::Result<()> {
        let flags = libc::O_PATH | libc::O_NOFOLLOW;
        let Ok(file) = fs::File::options().read(true).custom_flags(flags).open(path) else {
            return Ok(());
        };
        let kind = file.metadata()?.file_type();
        // A link needs no rule, because Landlock checks the file that it leads to.
        if kind.is_symlink() {
            return Ok(());
        } else if !kind.is_dir() {
            access &= AccessFs::from_file(LANDLOCK_ABI);
        }
        (&mut self.0).add_rule(PathBeneath::new(file, access)).map(drop).map_err(io::Error::other)
    }

    /// Grants reading of everything beneath `path`, except for the `hidden` paths.
    ///
    /// Landlock rules cannot have exceptions, so a folder that holds a hidden path is granted entry by entry.
    fn allow_reading_except(&mut self, path: &Path, hidden: &[PathBuf]) -> io::Result<()> {
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            Ok(())
        } else if hidden.iter().any(|hidden| hidden.starts_with(path)) {
            entries(path).try_for_each(|entry| self.allow_reading_except(&entry, hidden))
        } else {
            self.allow(path, AccessFs::from_read(LANDLOCK_ABI))
        }
    }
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
