//! The agent's diary: one Markdown file a day, under `memory/diary/`.

use std::{
    io::{self, ErrorKind, Read as _, Write as _},
    path::{Path, PathBuf},
};

use jiff::civil::{Date, DateTime};

/// The most bytes in one day's file.
const MAX_BYTES: u64 = 24 << 10;
/// How many days are listed.
const LISTED: usize = 30;

/// Its methods block. A file's name is made from a date, never from a model's text.
pub(crate) struct Diary(PathBuf);

impl Diary {
    pub(crate) fn new(workspace: &Path) -> Self {
        Self(workspace.join("memory").join("diary"))
    }

    pub(crate) fn write(&self, time: DateTime, text: &str) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)?;
        let page = self.page(time.date());
        let entry = format!("## {}\n{}\n\n", time.strftime("%H:%M"), text.trim());
        // A refused entry must leave no empty page behind.
        if page.metadata().map_or(0, |file| file.len()) + entry.len() as u64 > MAX_BYTES {
            return Err(io::Error::other(format!(
                "a day's page holds {MAX_BYTES} bytes, and this does not fit"
            )));
        }
        std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(page)?
            .write_all(entry.as_bytes())
    }

    pub(crate) fn read(&self, day: Date) -> io::Result<String> {
        let mut bytes = Vec::new();
        match std::fs::File::open(self.page(day)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Ok(format!("You wrote nothing on {day}."))
            }
            file => {
                let file = file?;
                // The operator may have added to it.
                let is_whole = file.metadata()?.len() <= MAX_BYTES;
                file.take(MAX_BYTES).read_to_end(&mut bytes)?;
                let rest = if is_whole { "" } else { "\n[the rest of the page is left out]" };
                Ok(String::from_utf8_lossy(&bytes).into_owned() + rest)
            }
        }
    }

    /// Returns the latest days that have a page.
    pub(crate) fn list(&self) -> io::Result<String> {
        let mut days = Vec::new();
        match std::fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            pages => {
                for page in pages? {
                    days.extend(
                        page?
                            .file_name()
                            .to_str()
                            .and_then(|name| name.strip_suffix(".md")?.parse::<Date>().ok()),
                    );
                }
            }
        }
        days.sort_unstable_by(|a, b| b.cmp(a));
        Ok(if days.is_empty() {
            "Your diary is empty.".into()
        } else {
            let earlier = days.len().saturating_sub(LISTED);
            let earlier = (earlier > 0).then(|| format!("[and {earlier} before these]"));
            days.iter().take(LISTED).map(|day| format!("{day}\n")).chain(earlier).collect()
        })
    }

    fn page(&self, day: Date) -> PathBuf {
        self.0.join(format!("{day}.md"))
    }
}
