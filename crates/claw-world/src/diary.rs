//! The agent's diary: one Markdown file a day, under `memory/diary/`.

use std::{
    collections::HashSet,
    io::{self, ErrorKind, Read as _, Write as _},
    path::{Path, PathBuf},
};

use jiff::civil::{Date, DateTime};
use serde::Serialize;

/// The most bytes in one day's file.
const MAX_BYTES: u64 = 24 << 10;
/// How many days are listed.
const MAX_LISTED_DAYS: usize = 30;
/// A text quotes the diary if they share a run of this many bytes of letters: about eight words, or twelve hanzi.
const QUOTED_RUN_BYTES: usize = 36;
/// It also does if it has a whole line of the diary with at least this many.
const QUOTED_LINE_BYTES: usize = 15;

/// The folder of one agent's diary. Its methods block the thread.
///
/// A file's name is always made from a date, never from a model's text.
pub(crate) struct Diary {
    folder: PathBuf,
}

/// One day of an agent's diary, as its operator reads it.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DiaryPage {
    /// Every day that has a page, the latest first.
    pub days: Vec<Date>,
    /// The day of this page. It is `None` if there is no such page.
    pub day: Option<Date>,
    /// What is written on it, in Markdown.
    pub text: String,
}

/// Returns the page for `day`, or else the latest, of the diary in an agent's `workspace`. This blocks.
///
/// # Errors
///
/// Fails if the diary's folder or the page cannot be read.
pub fn diary_page(workspace: &Path, day: Option<Date>) -> io::Result<DiaryPage> {
    let diary = Diary::new(workspace);
    let mut days = diary.days()?;
    days.sort_unstable_by(|a, b| b.cmp(a));
    let day = day.or(days.first().copied()).filter(|day| days.contains(day));
    let text = day.map(|day| diary.read(day)).transpose()?.unwrap_or_default();
    Ok(DiaryPage { days, day, text })
}

impl Diary {
    pub(crate) fn new(workspace: &Path) -> Self {
        Self { folder: workspace.join("memory").join("diary") }
    }

    /// Appends an entry to the page for the day of `time`, unless the page would become too large.
    pub(crate) fn write(&self, time: DateTime, text: &str) -> io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let page = self.page(time.date());
        let entry = format!("## {}\n{}\n\n", time.strftime("%H:%M"), text.trim());
        // The size is checked before the file is opened, so that a refused entry creates no empty page.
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

    /// Returns one day's page, up to [`MAX_BYTES`].
    pub(crate) fn read(&self, day: Date) -> io::Result<String> {
        let file = match std::fs::File::open(self.page(day)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(format!("You wrote nothing on {day}."));
            }
            opened => opened?,
        };
        // A page can be over the limit if the operator has added to it.
        let is_whole = file.metadata()?.len() <= MAX_BYTES;
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let rest = if is_whole { "" } else { "\n[the rest of the page is left out]" };
        Ok(String::from_utf8_lossy(&bytes).into_owned() + rest)
    }

    /// Returns the latest days that have a page.
    pub(crate) fn list(&self) -> io::Result<String> {
        let mut days = self.days()?;
        if days.is_empty() {
            return Ok("Your diary is empty.".into());
        }
        days.sort_unstable();
        let mut list: String =
            days.iter().rev().take(MAX_LISTED_DAYS).map(|day| format!("{day}\n")).collect();
        let earlier = days.len().saturating_sub(MAX_LISTED_DAYS);
        if earlier > 0 {
            list.push_str(&format!("[and {earlier} before these]"));
        }
        Ok(list)
    }

    /// Returns whether `text` repeats a passage of any page, whatever its spaces, punctuation and case.
    pub(crate) fn is_quoted_in(&self, text: &str) -> io::Result<bool> {
        let text = letters(text);
        let runs: HashSet<&[u8]> = text.as_bytes().windows(QUOTED_RUN_BYTES).collect();
        for day in self.days()? {
            let page = self.read(day)?;
            let is_whole_line =
                |line: String| line.len() >= QUOTED_LINE_BYTES && text.contains(&line);
            if page.lines().map(letters).any(is_whole_line)
                || letters(&page).as_bytes().windows(QUOTED_RUN_BYTES).any(|run| runs.contains(run))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns every day that has a page, in no particular order.
    fn days(&self) -> io::Result<Vec<Date>> {
        let pages = match std::fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            pages => pages?,
        };
        let mut days = Vec::new();
        for page in pages {
            let name = page?.file_name();
            let stem = name.to_str().and_then(|name| name.strip_suffix(".md"));
            days.extend(stem.and_then(|stem| stem.parse::<Date>().ok()));
        }
        Ok(days)
    }

    fn page(&self, day: Date) -> PathBuf {
        self.folder.join(format!("{day}.md"))
    }
}

/// Returns the letters and digits of `text`, in lower case.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
