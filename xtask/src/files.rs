//! The files that the guards read.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result};

use crate::cargo::stdout;

/// Returns the path and the text of each file that [`list`] names.
pub(crate) fn read_all(root: &Path) -> Result<Vec<(PathBuf, String)>> {
    let read = |path: PathBuf| {
        let bytes = fs::read(root.join(&path)).with_context(|| path.display().to_string())?;
        Ok((path, String::from_utf8_lossy(&bytes).into_owned()))
    };
    list(root)?.into_iter().map(read).collect()
}

/// Returns the path from `root` of each file that is tracked, or that `git add` would track.
///
/// In a copy without `.git`, that is every file outside a target or `node_modules` folder.
pub(crate) fn list(root: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if root.join(".git").exists() {
        let mut git = Command::new("git");
        git.current_dir(root).stderr(Stdio::inherit());
        git.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
        paths.extend(stdout(&mut git)?.split_terminator('\0').map(PathBuf::from));
    } else {
        walk(root, Path::new(""), &mut paths)?;
    }
    paths.sort();
    paths.dedup();
    paths.retain(|path| root.join(path).is_file());
    Ok(paths)
}

fn walk(root: &Path, folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if !entry.file_type()?.is_dir() {
            paths.push(path);
        } else if path != Path::new("target")
            && !path.ends_with("node_modules")
            && !entry.path().join("CACHEDIR.TAG").exists()
        {
            walk(root, &path, paths)?;
        }
    }
    Ok(())
}

/// Returns a temporary repository that holds `files`.
#[cfg(test)]
pub(crate) fn plant(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}
