//! Expands `${VAR}` and `~`.

use std::path::{Component, Path, PathBuf};

/// Looks up an environment variable, usually [`process_env`].
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Looks `name` up in the environment of this process.
pub fn process_env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Text with its variables filled in.
#[derive(Default)]
pub(super) struct Expanded {
    pub(super) text: String,
    /// What the variables held.
    pub(super) values: Vec<String>,
}

/// Fills in each `${VAR}`, once: what a variable holds is never expanded again. `$${` is a literal `${`.
pub(super) fn expand(mut text: &str, env: Env<'_>) -> Result<Expanded, Vec<String>> {
    let mut out = Expanded::default();
    let mut errors = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        out.text.push_str(before);
        text = after;
        if before.ends_with('$') {
            out.text.push('{');
        } else if let Some((name, rest)) = variable(after) {
            text = rest;
            match env(name) {
                Some(value) => {
                    out.text.push_str(&value);
                    out.values.push(value);
                }
                None => errors.push(format!("the environment variable {name} is not set")),
            }
        } else {
            errors.push("`${` must start a `${NAME}`; write `$${` for the characters".to_owned());
        }
    }
    out.text.push_str(text);
    if errors.is_empty() { Ok(out) } else { Err(errors) }
}

/// Splits what follows a `${` into a variable's name and what follows its `}`.
pub(super) fn variable(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let (name, rest) = text.split_at(end);
    Some((name, rest.strip_prefix('}')?)).filter(|_| !name.is_empty())
}

/// Returns the absolute form of a `path` that was written in a file in `folder`.
pub(super) fn resolve_path(path: &str, folder: &Path, env: Env<'_>) -> Result<PathBuf, String> {
    if path.is_empty() {
        return Err("must not be empty".to_owned());
    }
    if path.starts_with('~') && !Path::new(path).starts_with("~") {
        return Err("`~` is only understood as `~/`; write the whole path".to_owned());
    }
    let path = expand_home(Path::new(path), env).ok_or("`~` needs HOME, which is not set")?;
    Ok(folder.join(path).components().collect())
}

/// Returns `path` without `..`, so that two paths can be compared before either exists.
pub(super) fn normalize(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, part| {
        if part != Component::ParentDir || !normal.pop() {
            normal.push(part);
        }
        normal
    })
}

/// Replaces a leading `~`. Returns `None` if that needs a home folder and there is none.
pub(super) fn expand_home(path: &Path, env: Env<'_>) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(folder(env, "HOME").or_else(|| folder(env, "USERPROFILE"))?.join(rest)),
        Err(_) => Some(path.to_owned()),
    }
}

/// Returns `$CLAW_HOME`, else `~/.claw`.
pub(super) fn claw_home(env: Env<'_>) -> Option<PathBuf> {
    let home = expand_home(&folder(env, "CLAW_HOME").unwrap_or_else(|| "~/.claw".into()), env)?;
    Some(std::path::absolute(&home).unwrap_or(home))
}

fn folder(env: Env<'_>, name: &str) -> Option<PathBuf> {
    env(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
