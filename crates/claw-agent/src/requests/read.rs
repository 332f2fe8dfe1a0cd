//! Puts stored requests together again.

use std::collections::HashMap;

use claw_protocol::{
    tool::ToolSpec,
    transcript::{Entry, ToolCall},
};
use claw_store::{Action, Job, Record, Store, StoreError};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize as _, Serialize, Serializer};
use serde_json::json;

use super::record::{Base, Fragment, Item, Key, Place, RequestRecord, StoredTool, checksum};
use crate::{memory::recalled_line, text::text_mut};

/// Stands for a piece that is no longer in the store.
const ERASED: &str = "[erased]\n";

/// One request of a turn, as its model got it. Secrets in it are masked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoredRequest {
    /// When it was made.
    pub at: Timestamp,
    /// The model that answered it, or else the last that was tried. It is empty if the turn was stopped first.
    pub model: String,
    /// Whether a model answered it.
    pub is_answered: bool,
    /// Whether its conversation no longer reads as it did, because words in it were withdrawn, edited or erased.
    pub is_changed: bool,
    /// The system prompt.
    pub system: String,
    /// The tools on offer.
    #[serde(serialize_with = "write_tools")]
    pub tools: Vec<ToolSpec>,
    /// The conversation.
    pub messages: Vec<Message>,
    /// The most tokens that the answer could have.
    pub max_tokens: u32,
    /// The temperature, if one was set.
    pub temperature: Option<f64>,
    /// How many bytes at the start of `system` say who the agent is, if it starts so.
    #[serde(skip)]
    pub(crate) identity_len: Option<usize>,
    #[serde(skip)]
    pub(crate) place: Place,
}

/// One message of a [`StoredRequest`]. As JSON it is `{role, text, calls, call_id, pictures}`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// What it says. An input has no images here.
    pub entry: Entry,
    /// The paths, under the workspace's `files/`, of the pictures that it showed.
    pub pictures: Vec<String>,
}

/// Reads the pieces of one job's requests.
struct Reader<'a> {
    store: &'a dyn Store,
    job: &'a Job,
    texts: HashMap<Key, Option<String>>,
}

/// Returns the requests that the turn of `record` has made, in order.
///
/// There are none for a turn that called no model, for a world's beat, or in a chat that has been erased.
///
/// # Errors
///
/// Fails if the store cannot be read, or has a request in a form that this release does not know.
pub async fn read(store: &dyn Store, record: &Record) -> Result<Vec<StoredRequest>, StoreError> {
    let mut reader = Reader { store, job: &record.job, texts: HashMap::new() };
    let mut requests = Vec::new();
    let mut items = Vec::new();
    for step in &record.steps {
        let Action::Request { record, .. } = &step.action else { continue };
        let mut record = RequestRecord::deserialize(record)?;
        items.truncate(record.repeated);
        items.append(&mut record.items);
        requests.push(reader.request(step.at, record, &items).await?);
    }
    Ok(requests)
}

impl Message {
    /// Returns `user`, `assistant` or `tool`.
    pub fn role(&self) -> &'static str {
        match self.entry {
            Entry::User(_) => "user",
            Entry::Assistant(_) => "assistant",
            Entry::Tool(_) => "tool",
        }
    }

    /// Returns the calls that it makes.
    pub fn calls(&self) -> &[ToolCall] {
        match &self.entry {
            Entry::Assistant(answer) => &answer.calls,
            _ => &[],
        }
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let call_id = match &self.entry {
            Entry::Tool(result) => Some(&result.call_id),
            _ => None,
        };
        let text = self.entry.text();
        json!({ "role": self.role(), "text": text, "calls": self.calls(), "call_id": call_id, "pictures": self.pictures })
            .serialize(serializer)
    }
}

impl Reader<'_> {
    async fn request(
        &mut self,
        at: Timestamp,
        record: RequestRecord,
        items: &[Item],
    ) -> Result<StoredRequest, StoreError> {
        let mut system = String::new();
        let mut identity_len = None;
        if let Some(key) = record.identity {
            system += self.text(key).await?.unwrap_or(ERASED);
            identity_len = Some(system.len());
        }
        for key in record.system {
            system += self.text(key).await?.unwrap_or(ERASED);
        }
        let tools: Vec<StoredTool> =
            serde_json::from_str(self.text(record.tools).await?.unwrap_or("[]"))?;
        let spec = |tool: StoredTool| {
            let mut spec = ToolSpec::new(tool.name, tool.description, json!({}));
            spec.parameters = tool.parameters;
            spec
        };

        let zone = TimeZone::get(&record.zone).unwrap_or(TimeZone::UTC);
        let mut messages = Vec::new();
        for item in items {
            match item {
                Item::Log(start, end) => {
                    let entries = self.log(*start, *end).await?;
                    messages.extend(
                        entries.into_iter().map(|entry| Message { entry, pictures: Vec::new() }),
                    );
                }
                Item::Entry { base, text, pictures } => {
                    messages.push(Message {
                        entry: self.entry(*base, text, &zone).await?,
                        pictures: pictures.clone(),
                    });
                }
            }
        }
        Ok(StoredRequest {
            at,
            model: record.model,
            is_answered: !record.is_unanswered,
            is_changed: checksum(messages.iter().map(|message| &message.entry)) != record.checksum,
            system,
            tools: tools.into_iter().map(spec).collect(),
            messages,
            max_tokens: record.max_tokens,
            temperature: record.temperature,
            identity_len,
            place: record.place,
        })
    }

    async fn entry(
        &mut self,
        base: Base,
        fragments: &[Fragment],
        zone: &TimeZone,
    ) -> Result<Entry, StoreError> {
        let entry = match base {
            Base::Log(position) => self.log(position, position + 1).await?.pop(),
            Base::Text(key) => self.text(key).await?.map(serde_json::from_str).transpose()?,
        };
        let mut entry = entry.unwrap_or_else(|| Entry::user(ERASED));
        let mut text = String::new();
        for fragment in fragments {
            match fragment {
                Fragment::Own => text += entry.text(),
                Fragment::Text(key) => text += self.text(*key).await?.unwrap_or(ERASED),
                Fragment::Recalled(scope, numbers) => {
                    let memories = self.store.memories_at(scope, numbers.clone()).await;
                    for memory in
                        memories.map_err(|error| StoreError::Unavailable(error.to_string()))?
                    {
                        let line = memory
                            .map(|memory| recalled_line(&memory, &self.job.event.address, zone));
                        text += line.as_deref().unwrap_or(ERASED);
                    }
                }
            }
        }
        *text_mut(&mut entry) = text;
        Ok(entry)
    }

    async fn log(&self, start: u64, end: u64) -> Result<Vec<Entry>, StoreError> {
        let Some(session) = &self.job.session else { return Ok(Vec::new()) };
        let count = u32::try_from(end.saturating_sub(start)).unwrap_or(u32::MAX);
        Ok(self
            .store
            .log(session, start, count)
            .await?
            .into_iter()
            .map(|logged| logged.entry)
            .collect())
    }

    async fn text(&mut self, key: Key) -> Result<Option<&str>, StoreError> {
        if !self.texts.contains_key(&key) {
            self.texts.insert(key, self.store.text(key).await?);
        }
        Ok(self.texts.get(&key).and_then(Option::as_deref))
    }
}

fn write_tools<S: Serializer>(tools: &[ToolSpec], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tools.iter().map(StoredTool::from))
}
