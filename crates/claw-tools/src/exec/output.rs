//! What a command printed: its start and its end, since errors come last.

use std::{collections::VecDeque, fmt};

use tokio::io::{AsyncRead, AsyncReadExt as _};

use crate::MAX_RESULT_BYTES;

const HEAD_BYTES: usize = 6 << 10;
const TAIL_BYTES: usize = MAX_RESULT_BYTES - HEAD_BYTES;

#[derive(Default)]
pub(super) struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Output {
    /// Reads both streams to their ends.
    pub(super) async fn collect(
        &mut self,
        mut stdout: Option<impl AsyncRead + Unpin>,
        mut stderr: Option<impl AsyncRead + Unpin>,
    ) {
        let (mut out, mut err) = (vec![0; 16 << 10], vec![0; 16 << 10]);
        while stdout.is_some() || stderr.is_some() {
            self.push(tokio::select! {
                bytes = read(&mut stdout, &mut out) => bytes,
                bytes = read(&mut stderr, &mut err) => bytes,
            });
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }
}

/// Shows whole lines, or nothing at all.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: Vec<_> = self.head.iter().chain(&self.tail).copied().collect();
        // Cut again once decoded, where a byte that is not UTF-8 takes three.
        let text = String::from_utf8_lossy(&bytes);
        if self.total > bytes.len() as u64 || text.len() > MAX_RESULT_BYTES {
            let head = text.split_at(text.floor_char_boundary(HEAD_BYTES)).0;
            let tail =
                text.split_at(text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))).1;
            write!(f, "{head}\n[the middle of {} bytes is left out]\n{tail}", self.total)?;
        } else {
            f.write_str(&text)?;
        }
        f.write_str(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
    }
}

/// Returns the next bytes of `stream`. At its end it takes the stream away, and after that it never returns.
async fn read<'a>(stream: &mut Option<impl AsyncRead + Unpin>, buffer: &'a mut [u8]) -> &'a [u8] {
    let Some(open) = stream else { return std::future::pending().await };
    let count = open.read(buffer).await.unwrap_or(0);
    if count == 0 {
        *stream = None;
    }
    &buffer[..count]
}
