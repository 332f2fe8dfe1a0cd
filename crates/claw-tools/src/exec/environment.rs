//! The environment variables of a command, and its Git identity.

use std::{collections::BTreeMap, env, ffi::OsString, fs, io};

use super::{Plan, Shell, system};

/// Git's settings for the whole machine. They may hold credentials, so a confined command cannot usually read them.
pub(super) const SYSTEM_GIT_CONFIG: &str = "/etc/gitconfig";
/// The name of the file that replaces them, in the command's temporary folder.
const OWN_GIT_CONFIG: &str = ".claw-gitconfig";

type Variables = BTreeMap<OsString, OsString>;

/// Returns every variable of the command. It blocks.
pub(super) fn variables(plan: &Plan<'_>, shell: &Shell) -> io::Result<Variables> {
    let files = &plan.folders.files;
    let mut variables = Variables::new();
    for (name, value) in system::environment() {
        variables.insert(name.into(), value);
    }
    variables.insert("HOME".into(), files.into());
    variables.insert("SKILLS".into(), plan.folders.workspace.join("skills").into());
    for name in ["TMPDIR", "TMP", "TEMP"] {
        variables.insert(name.into(), shell.temporary.clone().into());
    }
    for (name, path) in &plan.toolchains.locations {
        variables.insert(name.into(), files.join(path).into());
    }
    add_git_identity(&mut variables, plan, shell)?;
    for (name, value) in &plan.policy.settings.env {
        variables.insert(name.into(), plan.policy.host.expand_home(value)?);
    }
    if !plan.toolchains.programs.is_empty() {
        let path = variables.entry("PATH".into()).or_default();
        let folders = plan.toolchains.programs.iter().cloned().chain(env::split_paths(path));
        *path = env::join_paths(folders).map_err(io::Error::other)?;
    }
    Ok(variables)
}

/// Gives Git a name and an address to commit with.
///
/// In the sandbox they take the place of the machine's settings, so that a repository's own settings still win.
/// Outside it, the machine's settings must stay, so they are passed as variables.
fn add_git_identity(variables: &mut Variables, plan: &Plan<'_>, shell: &Shell) -> io::Result<()> {
    let git = &plan.policy.settings.git;
    let agent = &plan.call.caller.agent;
    let name = git.name.clone().unwrap_or_else(|| agent.to_string());
    let email = git.email.clone().unwrap_or_else(|| format!("{agent}@claw.invalid"));
    let Some(confinement) = &shell.confinement else {
        for role in ["AUTHOR", "COMMITTER"] {
            variables.insert(format!("GIT_{role}_NAME").into(), name.clone().into());
            variables.insert(format!("GIT_{role}_EMAIL").into(), email.clone().into());
        }
        return Ok(());
    };
    let mut config = format!("[user]\nname = {}\nemail = {}\n", quote(&name), quote(&email));
    if confinement.reads_system_git_config {
        config += &format!("[include]\npath = {SYSTEM_GIT_CONFIG}\n");
    }
    fs::write(plan.folders.temporary.join(OWN_GIT_CONFIG), config)?;
    let path = shell.temporary.join(OWN_GIT_CONFIG);
    variables.insert("GIT_CONFIG_SYSTEM".into(), path.into());
    Ok(())
}

/// Writes `text` as a value in Git's config format.
fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
