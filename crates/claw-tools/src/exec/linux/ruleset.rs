//! Turns the [granted paths](Grants) into a Landlock ruleset.

use std::{
    fs, io,
    os::{fd::OwnedFd, unix::fs::OpenOptionsExt as _},
    path::Path,
};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible as _, PathBeneath, Ruleset,
    RulesetAttr as _, RulesetCreated, RulesetCreatedAttr as _, Scope,
};

use super::grants::Grants;

const WRITABLE_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// The version whose rights are used. Every supported kernel has them all, so none is silently left out.
const LANDLOCK_ABI: ABI = ABI::V3;

/// Returns the rules for one command. With `scopes_signals`, they also keep its signals inside the sandbox.
pub(super) fn new(grants: &Grants, scopes_signals: bool) -> io::Result<OwnedFd> {
    let all = AccessFs::from_all(LANDLOCK_ABI);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    if scopes_signals {
        ruleset =
            ruleset.and_then(|ruleset| ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket));
    }
    let mut rules = ruleset.and_then(Ruleset::create).map_err(io::Error::other)?;
    for path in &grants.writable {
        allow(&mut rules, path, all & !(AccessFs::MakeChar | AccessFs::MakeBlock))?;
    }
    for path in &grants.readable {
        allow(&mut rules, path, AccessFs::from_read(LANDLOCK_ABI))?;
    }
    for device in WRITABLE_DEVICES {
        allow(&mut rules, device.as_ref(), AccessFs::ReadFile | AccessFs::WriteFile)?;
    }
    Option::from(rules).ok_or_else(|| io::Error::other("Landlock is not available"))
}

/// Grants `access` to `path` and everything beneath it. A missing path is skipped.
fn allow(
    rules: &mut RulesetCreated,
    path: &Path,
    mut access: BitFlags<AccessFs>,
) -> io::Result<()> {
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
    rules.add_rule(PathBeneath::new(file, access)).map(drop).map_err(io::Error::other)
}
