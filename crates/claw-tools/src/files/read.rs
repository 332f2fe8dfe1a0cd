//! The `read_file` tool.

use std::{
    fmt::Write as _,
    io::{BufRead, BufReader, Read as _},
};

use async_trait::async_trait;
use cap_std::fs::File;
use claw_media::{Content, Reader, decode_text};
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolOutput, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::confined::ConfinedPath;
use crate::{MAX_RESULT_BYTES, blocking};

/// How far into a file `offset` may reach.
pub(super) const MAX_SKIPPED_BYTES: u64 = 256 << 20;

pub(super) struct ReadFile {
    spec: ToolSpec,
    reader: Reader,
}

/// The comments on these fields go to the model with every request, so they are short.
#[derive(Clone, Deserialize, JsonSchema)]
struct Arguments {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Most lines
    limit: Option<usize>,
}

/// A file after a first look at it.
enum Opened {
    /// It is text, and this is the page that was asked for.
    Page(String),
    Picture(Vec<u8>),
    Document(Vec<u8>),
}

impl ReadFile {
    pub(super) fn new() -> Self {
        let description = "Read a text, document or picture in your folder, or under skills/.";
        Self { spec: ToolSpec::of::<Arguments>("read_file", description), reader: Reader::new() }
    }
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        Ok(self.run(arguments, caller).await?.text)
    }

    async fn run(&self, arguments: Value, caller: &Caller) -> Result<ToolOutput, ToolError> {
        let arguments: Arguments = tool::arguments(arguments)?;
        let caller = caller.clone();
        let wanted = arguments.clone();
        let (target, opened) = blocking(move || {
            let target = ConfinedPath::readable(&caller, &wanted.path)?;
            let opened = open(&target, &wanted)?;
            Ok((target, opened))
        })
        .await?;
        let name = target.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match opened {
            Opened::Page(page) => Ok(page.into()),
            Opened::Picture(bytes) => Ok(ToolOutput::new("[a picture]").with_file(name, bytes)),
            Opened::Document(bytes) => {
                let text = self.reader.document(&name, bytes).await;
                let text = text.map_err(|error| target.error(error))?;
                Ok(read_page(&target, text.as_bytes(), text.len() as u64, &arguments)?.into())
            }
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

/// Reads a page of a text, or the whole of any other file. A web page is given as its source, which may be edited.
fn open(target: &ConfinedPath, arguments: &Arguments) -> Result<Opened, ToolError> {
    let (file, size) = target.open()?;
    let mut reader = BufReader::new(file);
    let content = Content::of(reader.fill_buf().map_err(|error| target.io_error(error))?);
    match content {
        // A log may be of any size, so a large text is not read whole. It is taken to be UTF-8.
        Content::Text if size > Reader::MAX_TEXT_BYTES as u64 => {
            read_page(target, reader, size, arguments).map(Opened::Page)
        }
        Content::Text => {
            let bytes = read_whole(target, reader, size)?;
            let text = decode_text(&bytes);
            let mut page = read_page(target, text.as_bytes(), size, arguments)?;
            if str::from_utf8(&bytes).is_err() {
                page.push_str("\n[the file is not UTF-8, and is shown decoded]");
            }
            Ok(Opened::Page(page))
        }
        Content::Picture => read_whole(target, reader, size).map(Opened::Picture),
        _ => read_whole(target, reader, size).map(Opened::Document),
    }
}

fn read_whole(
    target: &ConfinedPath,
    file: BufReader<File>,
    size: u64,
) -> Result<Vec<u8>, ToolError> {
    let limit = Reader::MAX_FILE_BYTES as u64;
    if size > limit {
        return Err(target.error(format!("is not text, and is larger than {limit} bytes")));
    }
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map_err(|error| target.io_error(error))?;
    Ok(bytes)
}

/// Returns one page of a text of `size` bytes.
fn read_page(
    target: &ConfinedPath,
    mut reader: impl BufRead,
    size: u64,
    arguments: &Arguments,
) -> Result<String, ToolError> {
    if size == 0 {
        return Ok("[empty file]".into());
    }
    let io_error = |error| target.io_error(error);
    let first_line = arguments.offset.unwrap_or(1).max(1);
    let mut skipped = reader.by_ref().take(MAX_SKIPPED_BYTES);
    for line in 1..first_line {
        skipped.skip_until(b'\n').map_err(io_error)?;
        if skipped.limit() == 0 {
            return Err(
                target.error(format!("only the first {MAX_SKIPPED_BYTES} bytes can be read"))
            );
        } else if skipped.fill_buf().map_err(io_error)?.is_empty() {
            return Err(target.error(format!("ends at line {line}")));
        }
    }
    let mut bytes = Vec::new();
    // Reading one character past the limit, of up to four bytes, shows whether the file goes on.
    reader.take(MAX_RESULT_BYTES as u64 + 4).read_to_end(&mut bytes).map_err(io_error)?;
    let max_lines = arguments.limit.unwrap_or(usize::MAX).max(1);
    Ok(page(&bytes, first_line, max_lines, size))
}

/// Returns as many whole lines of `bytes` as fit, with a note on how to read the next page.
fn page(bytes: &[u8], first_line: usize, max_lines: usize, size: u64) -> String {
    let text = String::from_utf8_lossy(bytes);
    let mut page = String::new();
    let mut next = first_line;
    for line in text.split_inclusive('\n').take(max_lines) {
        if page.len() + line.len() > MAX_RESULT_BYTES {
            break;
        }
        page.push_str(line);
        next += 1;
    }
    let is_whole = page.len() == text.len();
    if page.is_empty() {
        page.push_str(text.split_at(text.floor_char_boundary(MAX_RESULT_BYTES)).0);
        _ = write!(page, "\n[line {first_line} is too long and was cut]\n");
        next += 1;
    }
    if !is_whole {
        _ = write!(page, "[the file has {size} bytes; go on with offset {next}]");
    }
    // An error without a length only means that the last character was cut in two.
    if str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some()) {
        page.push_str("\n[bytes that are not UTF-8 are shown as \u{fffd}]");
    }
    page
}
