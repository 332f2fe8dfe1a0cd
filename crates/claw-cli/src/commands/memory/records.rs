//! Reads a file of memories.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use claw_memory::Memory;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::{Map, Value};

const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_RECORDS: usize = 200_000;
/// How many unknown keys are named.
const MAX_UNKNOWN_KEYS: usize = 10;
const BOM: &str = "\u{FEFF}";

#[derive(Debug, Default)]
pub(super) struct Records {
    /// The memories, with each id only once.
    pub(super) memories: Vec<Memory>,
    /// The unknown keys, each with the first line that has it.
    pub(super) unknown_keys: BTreeMap<String, usize>,
}

/// Returns all records, or names the first bad one. A time without an offset is in `zone`.
pub(super) fn parse(bytes: &[u8], zone: &TimeZone) -> Result<Records> {
    ensure!(
        !matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'{', 0, ..]),
        "it is in UTF-16; save it as UTF-8"
    );
    let mut records = Records::default();
    let mut first_use = HashMap::new();
    let line_end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    for (number, line) in (1..).zip(bytes.split(|byte| *byte == line_end)) {
        let at = || format!("line {number}");
        let Some(mut keys) = object(line).with_context(at)? else { continue };
        let memory = memory(&mut keys, zone).with_context(at)?;
        for (key, _) in keys {
            if records.unknown_keys.len() < MAX_UNKNOWN_KEYS {
                records.unknown_keys.entry(key).or_insert(number);
            }
        }
        let count = records.memories.len();
        let (first, index) = *first_use.entry(memory.id.clone()).or_insert((number, count));
        match records.memories.get(index) {
            Some(earlier) if *earlier == memory => {}
            Some(_) => {
                bail!("line {number}: line {first} gives the id `{}` to another memory", memory.id)
            }
            None if count == MAX_RECORDS => bail!("it has over {MAX_RECORDS} records; split it"),
            None => records.memories.push(memory),
        }
    }
    ensure!(!records.memories.is_empty(), "it holds no records");
    Ok(records)
}

/// Returns `None` for a blank line.
fn object(line: &[u8]) -> Result<Option<Map<String, Value>>> {
    ensure!(line.len() <= MAX_LINE_BYTES, "it is over {} KiB", MAX_LINE_BYTES >> 10);
    let line = str::from_utf8(line).ok().context("it is not UTF-8; save the file as UTF-8")?;
    // Files that were joined have a byte order mark at each joint.
    let line = line.trim_start_matches(BOM).trim_end();
    if line.is_empty() {
        return Ok(None);
    }
    const SHAPE: &str = "each line must be one JSON object";
    match serde_json::from_str(line) {
        Ok(Value::Object(keys)) => Ok(Some(keys)),
        Ok(_) => bail!(SHAPE),
        // The parser's own line number is always 1.
        Err(error) => bail!("{}; {SHAPE}", error.to_string().replace("at line 1 ", "at ")),
    }
}

/// Builds a memory, and removes the keys that it used from `keys`.
fn memory(keys: &mut Map<String, Value>, zone: &TimeZone) -> Result<Memory> {
    let mut take = |key: &str| match keys.remove(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        // Any other number may have lost digits.
        Some(Value::Number(number)) if !number.is_f64() => Ok(Some(number.to_string())),
        Some(_) => Err(anyhow!("`{key}` must be a string")),
    };
    let id = take("id")?.context("`id` is missing or empty")?;
    let mut memory = Memory::new(id, take("text")?.context("`text` is missing or empty")?);
    memory.speaker = take("speaker")?;
    memory.time = take("time")?.map(|text| time(text.trim(), zone)).transpose()?;
    memory.conversation = take("conversation")?;
    Ok(memory)
}

fn time(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    // Digits alone could be seconds or a date.
    let time = text.contains('-').then(|| text.parse().ok().or_else(local)).flatten();
    time.with_context(|| format!("`time` is `{text}`; write it like 2024-05-08T14:30:00+08:00"))
}

#[cfg(test)]
mod tests {
    use jiff::tz::offset;

    use super::*;

    fn read(file: impl AsRef<[u8]>) -> Result<Records> {
        parse(file.as_ref(), &TimeZone::fixed(offset(8)))
    }

    #[test]
    fn a_file_is_read_as_people_save_it() {
        let line = r#"{"id": 7, "text": "调休", "speaker": "", "time": "2024-05-08 08:00", "speeker": "Mei"}"#;
        let records = read(format!("{BOM}\r\n  \r\n{line}\r\n{BOM}{line}")).unwrap();
        let mut expected = Memory::new("7", "调休");
        expected.time = "2024-05-08T00:00:00Z".parse().ok();
        assert_eq!(records.memories, [expected]);
        assert_eq!(records.unknown_keys, [("speeker".into(), 3)].into());
        assert_eq!(read(format!("{line}\r{line}\r")).unwrap().memories.len(), 1);
    }

    #[test]
    fn a_bad_record_is_named_by_its_line() {
        for (line, expected) in [
            (&br#"{"id": "b""#[..], "EOF while parsing an object at column 10"),
            (b"[1]", "one JSON object"),
            (br#"{"text": "x"}"#, "`id` is missing"),
            (br#"{"id": 1.5, "text": "x"}"#, "`id` must be a string"),
            (br#"{"id": "b", "text": " "}"#, "`text` is missing or empty"),
            (br#"{"id": "b", "text": "x", "time": "01/02/2024"}"#, "`time` is `01/02/2024`"),
            (br#"{"id": "b", "text": "x", "time": 1715000000}"#, "`time` is `1715000000`"),
            (br#"{"id": "a", "text": "other"}"#, "line 1 gives the id `a`"),
            (b"\xB5\xF7", "not UTF-8"),
            (&[b' '; MAX_LINE_BYTES + 1], "over 64 KiB"),
        ] {
            let error = read([b"{\"id\": \"a\", \"text\": \"x\"}\n\n", line].concat()).unwrap_err();
            let error = format!("{error:#}");
            assert!(error.starts_with("line 3: ") && error.contains(expected), "{error}");
        }
    }

    #[test]
    fn no_records_or_too_many_are_refused() {
        assert_eq!(read("\n").unwrap_err().to_string(), "it holds no records");
        let file: String =
            (0..=MAX_RECORDS).map(|id| format!("{{\"id\":{id},\"text\":\"x\"}}\n")).collect();
        assert!(read(file).unwrap_err().to_string().contains("split it"));
    }
}
