//! The frames of the long connection, and the reassembly of events that are split over several frames.

use hashlink::LinkedHashMap;
use tokio::time::Instant;

use claw_protocol::adapter::BadInput;

use crate::limits::{MAX_EVENT_BYTES, MAX_PARTIAL_EVENTS, MAX_PARTS, PARTS_TIMEOUT};

/// The `method` of a ping or a pong.
pub(crate) const CONTROL: i32 = 0;
/// The `method` of an event or its acknowledgement.
pub(crate) const DATA: i32 = 1;

/// A proto2 message. The first four fields are `required`, so that their zeros are written.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Frame {
    #[prost(uint64, required, tag = "1")]
    pub seq_id: u64,
    #[prost(uint64, required, tag = "2")]
    pub log_id: u64,
    #[prost(int32, required, tag = "3")]
    pub service: i32,
    #[prost(int32, required, tag = "4")]
    pub method: i32,
    #[prost(message, repeated, tag = "5")]
    pub headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    pub payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    pub payload_type: Option<String>,
    #[prost(bytes = "vec", optional, tag = "8")]
    pub payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = "9")]
    pub log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Header {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

/// Joins the parts of split events. It holds the incomplete events by their id, oldest first.
#[derive(Default)]
pub(crate) struct Reassembler(LinkedHashMap<String, PartialEvent>);

struct PartialEvent {
    since: Instant,
    parts: Vec<Option<Vec<u8>>>,
}

impl Frame {
    pub(crate) fn new(service: i32, method: i32, kind: &str) -> Self {
        Self { service, method, ..Self::default() }.with("type", kind)
    }

    pub(crate) fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.headers.push(Header { key: key.into(), value: value.to_string() });
        self
    }

    pub(crate) fn header(&self, key: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.key == key).map(|header| header.value.as_str())
    }
}

impl Reassembler {
    /// Takes the frame's payload, and returns the event if that completes one.
    pub(crate) fn add(
        &mut self,
        frame: &mut Frame,
        now: Instant,
    ) -> Result<Option<Vec<u8>>, BadInput> {
        let payload = frame.payload.take().unwrap_or_default();
        let number = |key, default| frame.header(key).map_or(Ok(default), str::parse::<usize>);
        // `sum` is the number of parts, and `seq` is the index of this one.
        let sum = number("sum", 1).map_err(|_| BadInput::Malformed)?;
        let seq = number("seq", 0).map_err(|_| BadInput::Malformed)?;
        if sum <= 1 {
            return Ok(Some(payload));
        }
        if sum > MAX_PARTS {
            return Err(BadInput::Oversized);
        }
        let id = frame.header("message_id").ok_or(BadInput::Malformed)?;
        self.0.retain(|_, partial| now - partial.since < PARTS_TIMEOUT);
        let mut partial = self
            .0
            .remove(id)
            .unwrap_or_else(|| PartialEvent { since: now, parts: vec![None; sum] });
        if partial.parts.len() != sum {
            return Err(BadInput::Malformed);
        }
        *partial.parts.get_mut(seq).ok_or(BadInput::Malformed)? = Some(payload);
        let size: usize = partial.parts.iter().flatten().map(Vec::len).sum();
        if size > MAX_EVENT_BYTES {
            return Err(BadInput::Oversized);
        }
        if partial.parts.iter().all(Option::is_some) {
            return Ok(Some(partial.parts.into_iter().flatten().flatten().collect()));
        }
        if self.0.len() >= MAX_PARTIAL_EVENTS {
            self.0.pop_front();
        }
        self.0.insert(id.into(), partial);
        Ok(None)
    }
}
