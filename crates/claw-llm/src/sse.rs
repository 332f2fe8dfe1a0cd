//! Server-sent events: <https://html.spec.whatwg.org/multipage/server-sent-events.html>.
//!
//! Only `data` is read, since the APIs repeat an event's name inside it. Ollama streams bare lines of JSON instead.

use std::io::BufRead as _;

use crate::{MAX_EVENT_BYTES, ModelError, fault};

/// Finds events in bytes that arrive in any pieces.
#[derive(Default)]
pub(crate) struct Decoder {
    line: Vec<u8>,
    data: Vec<u8>,
    /// Whether each line is an event's data by itself.
    is_json_lines: bool,
}

impl Decoder {
    pub(crate) fn for_json_lines() -> Self {
        Self { is_json_lines: true, ..Self::default() }
    }

    /// Calls `event` with the data of each event that `chunk` completes.
    pub(crate) fn push(
        &mut self,
        mut chunk: &[u8],
        event: &mut impl FnMut(&[u8]) -> Result<(), ModelError>,
    ) -> Result<(), ModelError> {
        while chunk.read_until(b'\n', &mut self.line).is_ok_and(|read| read > 0) {
            if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
                return Err(fault::too_large(MAX_EVENT_BYTES));
            }
            if !self.line.ends_with(b"\n") {
                break;
            }
            if self.is_json_lines {
                self.data.append(&mut self.line);
            }
            if let Some(data) = self.line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
            } else if self.line.trim_ascii().is_empty() {
                let data = self.data.trim_ascii();
                if !data.is_empty() {
                    event(data)?;
                }
                self.data.clear();
            }
            self.line.clear();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn events_survive_any_framing_and_any_split(
            events in prop::collection::vec(("[a-z:{}好🦀]{1,20}", "\r?\n", " ?"), 0..8),
            step in 1..40_usize,
        ) {
            let wire: String = events
                .iter()
                .map(|(data, end, gap)| format!(": alive{end}{end}event: e{end}data:{gap}{data}{end}{end}"))
                .collect();
            let mut decoder = Decoder::default();
            let mut seen = Vec::new();
            for chunk in wire.as_bytes().chunks(step) {
                decoder.push(chunk, &mut |data| {
                    seen.push(String::from_utf8_lossy(data).into_owned());
                    Ok(())
                })?;
            }
            prop_assert_eq!(seen, events.into_iter().map(|(data, ..)| data).collect::<Vec<_>>());
        }
    }
}
