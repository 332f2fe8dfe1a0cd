//! Writes files that only their owner can read, and never replaces one.

use std::{
    collections::BTreeMap,
    fs::{DirBuilder, OpenOptions},
    io::{self, Write as _},
    path::Path,
};

use anyhow::{Context as _, Result, ensure};
use claw_gateway::config::{Secrets, Source};

use crate::{Context, output};

pub(super) fn create(path: &Path, text: &str, context: &Context) -> Result<()> {
    write(path, text, OpenOptions::new().write(true).create_new(true), context)
}

pub(super) fn create_if_missing(path: &Path, text: &str, context: &Context) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Ok(output::print(context.translate(format_args!("Kept {}", path.display())))?),
        Err(_) => create(path, text, context),
    }
}

/// Adds `secrets` to the end of the file.
pub(super) fn add_secrets(
    file: &Source,
    secrets: &BTreeMap<&str, String>,
    context: &Context,
) -> Result<()> {
    if secrets.is_empty() {
        return Ok(());
    }
    let path = file.path().display();
    let before = file.read()?;
    ensure!(!file.is_open_to_others(), "others can read {path}; run `chmod 600 {path}` first");
    ensure!(str::from_utf8(&before).is_ok(), "{path} cannot be added to; save it as UTF-8 first");
    let mut text =
        String::from(if before.last().is_some_and(|end| *end != b'\n') { "\n" } else { "" });
    for (name, value) in secrets {
        text += &Secrets::line(name, value)
            .with_context(|| format!("{name} has a control character, or both kinds of quote"))?;
    }
    write(file.path(), &text, OpenOptions::new().append(true).create(true), context)
}

fn write(path: &Path, text: &str, options: &mut OpenOptions, context: &Context) -> Result<()> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    }
    let mut write = || -> io::Result<()> {
        path.parent().map_or(Ok(()), |folder| folders.recursive(true).create(folder))?;
        options.open(path)?.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(output::print(context.translate(format_args!("Wrote {}", path.display())))?)
}
