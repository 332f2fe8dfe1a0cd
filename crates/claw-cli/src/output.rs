//! Prints without panicking on a closed pipe, and without letting other people's text control the terminal.

use std::{
    fmt::Display,
    io::{self, Write as _},
};

use clap::builder::styling::AnsiColor;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

/// Writes a line to standard output.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", lines(text))
}

/// Writes one line to standard output after `mark`, which has its colour only on a terminal without `NO_COLOR`.
pub(crate) fn print_marked(mark: &str, colour: AnsiColor, text: impl Display) -> io::Result<()> {
    let style = colour.on_default().bold();
    writeln!(anstream::stdout(), "{style}{mark}{style:#} {}", one_line(text))
}

/// Writes a line to standard error. If that fails, there is nowhere to report it.
pub(crate) fn warn(text: impl Display) {
    _ = writeln!(io::stderr(), "{}", lines(text));
}

/// Writes indented JSON to standard output.
pub(crate) fn print_json(value: &Value) -> io::Result<()> {
    // JSON itself escapes only the ASCII controls. The others occur only inside strings, where `\u` keeps their
    // meaning.
    let json = escape(format_args!("{value:#}"), &['\n'], |c| format!("\\u{:04x}", u32::from(c)));
    writeln!(io::stdout(), "{json}")
}

/// Writes JSON on one line. Characters that [`print()`] would escape in Rust's syntax are first escaped in
/// JSON's.
pub(crate) fn print_json_line(value: &Value) -> io::Result<()> {
    let mut line = String::new();
    for c in value.to_string().chars() {
        match c {
            '\u{7F}'..='\u{9F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => {
                line += &format!("\\u{:04x}", u32::from(c));
            }
            _ => line.push(c),
        }
    }
    print(line)
}

/// Writes `rows` to standard output, with each column as wide as its widest cell.
pub(crate) fn print_table<const N: usize>(rows: &[[String; N]]) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(one_line)).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        print(cells.collect::<String>().trim_end())?;
    }
    Ok(())
}

/// Returns `names` with commas between them, or `none`.
pub(crate) fn list(names: impl Iterator<Item = impl ToString>) -> String {
    let names: Vec<_> = names.map(|name| name.to_string()).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// Returns `count` and `noun`, with an `s` unless there is one.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns `at` to the minute, in the system's zone.
pub(crate) fn time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M (UTC%:z)").to_string()
}

/// Returns the [`lines`] of someone's `text`, each after a bar, so that none can pass for the program's own.
pub(crate) fn quoted(text: impl Display) -> String {
    let lines: Vec<_> =
        lines(text).split('\n').map(|line| format!("  | {line}").trim_end().to_owned()).collect();
    lines.join("\n")
}

/// Returns `text` with every control character escaped.
pub(crate) fn one_line(text: impl Display) -> String {
    escape(text, &[], |c| c.escape_default().to_string())
}

/// Like [`one_line`], but keeps line breaks and tabs.
pub(crate) fn lines(text: impl Display) -> String {
    escape(text.to_string().replace("\r\n", "\n"), &['\n', '\t'], |c| {
        c.escape_default().to_string()
    })
}

/// Replaces each control or reordering character, except those in `kept`, with what `spell` makes of it.
fn escape(text: impl Display, kept: &[char], spell: impl Fn(char) -> String) -> String {
    let reorders = |c| matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::new();
    for c in text.to_string().chars() {
        if (c.is_control() || reorders(c)) && !kept.contains(&c) {
            safe += &spell(c);
        } else {
            safe.push(c);
        }
    }
    safe
}
