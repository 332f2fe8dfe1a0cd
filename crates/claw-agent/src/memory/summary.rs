//! The note-taker's summary of a conversation, which stands in for the turns that have left its window.

use claw_store::{Batch, Document, SessionKey, StoreError};
use serde::{Deserialize, Serialize};

use crate::{
    journal::Journal,
    text::{cut, quoted},
};

/// The most bytes of a summary. A longer one is shortened in the middle.
const MAX_BYTES: usize = 3000;

/// One session's summary. This is stored, so its names must not change.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Summary {
    pub(super) text: String,
    /// The position in the log at which the conversation began. `/new` moves it.
    from: u64,
    #[serde(skip)]
    version: u64,
}

impl Summary {
    pub(super) async fn read(journal: &Journal, session: &SessionKey) -> Result<Self, StoreError> {
        let key = key(session);
        let Some(document) = journal.read(|store| store.document(&key)).await? else {
            return Ok(Self::default());
        };
        Ok(Self { version: document.version, ..document.parse()? })
    }

    /// Adds to `batch` the summary `text` in place of this one. It was made of the log from `position` on.
    pub(super) fn replace(
        self,
        session: &SessionKey,
        text: &str,
        position: u64,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        // The notes of a conversation that `/new` has ended are taken afterwards, and must not bring it back.
        if position >= self.from {
            let new = Self { text: cut(text, MAX_BYTES).into_owned(), ..self };
            batch.put(Document::new(key(session), &new, new.version)?);
        }
        Ok(())
    }
}

/// Returns the line that shows the session's summary to the model, if it has one.
pub(crate) async fn summary_line(
    journal: &Journal,
    session: &SessionKey,
) -> Result<Option<String>, StoreError> {
    let text = Summary::read(journal, session).await?.text;
    Ok((!text.is_empty())
        .then(|| format!("[your summary of this conversation]: {}", quoted(&text, usize::MAX))))
}

/// Adds to `batch` the end of the session's summary, because a new conversation begins at `position` of its log.
pub(crate) fn start_summary_afresh(
    session: &SessionKey,
    position: u64,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    erase(session, batch);
    batch.put(Document::new(key(session), &Summary { from: position, ..Summary::default() }, 0)?);
    Ok(())
}

pub(super) fn erase(session: &SessionKey, batch: &mut Batch) {
    batch.delete(key(session));
}

fn key(session: &SessionKey) -> String {
    format!("summary:{session}")
}
