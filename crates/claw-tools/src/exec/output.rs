//! Collects a command's output. Long output keeps its end as well as its start, because errors come last.

use std::{collections::VecDeque, fmt};

use tokio::io::{AsyncRead, AsyncReadExt as _};

use crate::{MAX_RESULT_BYTES, process};

const HEAD_BYTES: usize = 6 << 10;
const TAIL_BYTES: usize = MAX_RESULT_BYTES - HEAD_BYTES;
/// The most that is read from a stream at once.
const READ_BYTES: usize = 16 << 10;

/// The first and the last bytes of the output.
#[derive(Default)]
pub(super) struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total_bytes: u64,
}

impl Output {
    /// Reads both streams to their ends.
    pub(super) async fn collect(
        &mut self,
        mut stdout: Option<impl AsyncRead + Unpin>,
        mut stderr: Option<impl AsyncRead + Unpin>,
    ) {
        let mut stdout_buffer = vec![0; READ_BYTES];
        let mut stderr_buffer = vec![0; READ_BYTES];
        while stdout.is_some() || stderr.is_some() {
            self.push(tokio::select! {
                bytes = read(&mut stdout, &mut stdout_buffer) => bytes,
                bytes = read(&mut stderr, &mut stderr_buffer) => bytes,
            });
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total_bytes += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }
}

/// Unless it is empty, the text ends with a line break.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: Vec<_> = self.head.iter().chain(&self.tail).copied().collect();
        // The decoded text may need cutting again, because each byte that is not UTF-8 becomes three.
        let text = process::decode(&bytes);
        if self.total_bytes > bytes.len() as u64 || text.len() > MAX_RESULT_BYTES {
            let head = text.split_at(text.floor_char_boundary(HEAD_BYTES)).0;
            let tail_start = text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES));
            let tail = text.split_at(tail_start).1;
            write!(f, "{head}\n[the middle of {} bytes is left out]\n{tail}", self.total_bytes)?;
        } else {
            f.write_str(&text)?;
        }
        f.write_str(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
    }
}

/// Returns the next bytes of `stream`. At the end it sets `stream` to `None`, and later calls wait forever.
async fn read<'a>(stream: &mut Option<impl AsyncRead + Unpin>, buffer: &'a mut [u8]) -> &'a [u8] {
    let Some(open) = stream else { return std::future::pending().await };
    let count = open.read(buffer).await.unwrap_or(0);
    if count == 0 {
        *stream = None;
    }
    &buffer[..count]
}
