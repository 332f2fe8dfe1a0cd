//! What installing a service comes to on any system: one file, and a few commands.

use std::{fmt, fs, path::PathBuf, process::Command};

use anyhow::{Context as _, Result, ensure};

use crate::output;

/// The gateway that is to be kept running. Every path is absolute.
pub(super) struct Service {
    pub(super) program: String,
    pub(super) config: String,
    pub(super) data: String,
    pub(super) variables: Vec<(&'static str, String)>,
    /// The user's home folder.
    pub(super) home: PathBuf,
}

pub(super) struct Plan {
    pub(super) file: PathBuf,
    pub(super) text: String,
    /// The Task Scheduler reads only UTF-16.
    pub(super) is_utf16: bool,
    /// It fails if the service is not running, which is no error.
    pub(super) stop: Step,
    pub(super) install: Vec<Step>,
    pub(super) uninstall: Vec<Step>,
    pub(super) status: Step,
    /// Where the log is, or the command that shows it.
    pub(super) log: String,
}

/// A program and its arguments.
pub(super) struct Step(Vec<String>);

impl Plan {
    pub(super) fn is_installed(&self) -> bool {
        self.file.exists()
    }

    /// Installs the service, in place of an earlier one.
    pub(super) fn install(&self) -> Result<()> {
        let was_installed = self.is_installed();
        if was_installed {
            self.stop.succeeds()?;
        }
        let bytes = match self.is_utf16 {
            true => {
                format!("\u{feff}{}", self.text).encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            false => self.text.clone().into_bytes(),
        };
        let folder = self.file.parent().map_or(Ok(()), fs::create_dir_all);
        folder
            .and_then(|()| fs::write(&self.file, bytes))
            .with_context(|| format!("cannot write {}", self.file.display()))?;
        let installed = self.install.iter().try_for_each(Step::run);
        if installed.is_err() && !was_installed {
            // The file would make `status` take the service for installed.
            self.remove_file()?;
        }
        installed
    }

    pub(super) fn uninstall(&self) -> Result<()> {
        ensure!(self.is_installed(), "the service is not installed");
        self.stop.succeeds()?;
        self.uninstall.iter().try_for_each(Step::run)?;
        self.remove_file()
    }

    /// Prints the file to standard output and the rest to standard error, so that the file can be redirected.
    pub(super) fn print_install(&self) -> Result<()> {
        output::warn(format_args!("# {}", self.file.display()));
        output::print(self.text.trim_end())?;
        self.install.iter().for_each(|step| output::warn(format_args!("$ {step}")));
        Ok(())
    }

    pub(super) fn print_uninstall(&self) -> Result<()> {
        for step in [&self.stop].into_iter().chain(&self.uninstall) {
            output::print(step)?;
        }
        Ok(output::print(format_args!("# Then delete {}", self.file.display()))?)
    }

    fn remove_file(&self) -> Result<()> {
        fs::remove_file(&self.file)
            .with_context(|| format!("cannot remove {}", self.file.display()))
    }
}

impl Step {
    pub(super) fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self(words.into_iter().map(str::to_owned).collect())
    }

    /// Runs the command with its output on the terminal. It is an error only if it cannot be started.
    pub(super) fn succeeds(&self) -> Result<bool> {
        let (program, arguments) = self.0.split_first().context("the command is empty")?;
        let status = Command::new(program).args(arguments).status();
        Ok(status.with_context(|| format!("cannot run {program}"))?.success())
    }

    fn run(&self) -> Result<()> {
        ensure!(self.succeeds()?, "`{self}` has failed; it may need an administrator's rights");
        Ok(())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted =
            |word: &String| if word.contains(' ') { format!("\"{word}\"") } else { word.clone() };
        f.write_str(&self.0.iter().map(quoted).collect::<Vec<_>>().join(" "))
    }
}

/// Returns the id of the user who runs this. Windows has none.
pub(super) fn user_id() -> Option<u32> {
    #[cfg(unix)]
    return Some(rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    None
}

/// Escapes `text` as the content of an XML element.
pub(super) fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
