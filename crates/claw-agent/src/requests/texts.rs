//! Gives a text its key, and stores it unless this process has just done so.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_protocol::Address;
use claw_store::{Batch, Change, SharedText};
use sha2::{Digest as _, Sha256};
use tokio::time::Instant;

use super::record::Key;
use crate::{context::TurnContext, journal::Subscriber, sync::lock};

/// How long a text is taken to be still in the store. Storing it again after that also records that it is in use.
const TRUSTED_FOR: Duration = Duration::from_secs(600);
/// The most keys that are remembered. Past this, all texts are stored again.
const MAX_KEYS: usize = 8192;

/// When this process last stored each text.
#[derive(Default)]
pub(crate) struct KeptTexts(Mutex<HashMap<Key, Instant>>);

/// Stores the texts of one turn.
pub(super) struct Texts<'a> {
    turn: TurnContext<'a>,
    kept: &'a KeptTexts,
    /// The texts that are to go with the turn's next commit.
    new: HashMap<Key, SharedText>,
}

/// Whose words a text may hold.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    /// The operator's, or those of a notebook that all chats share.
    Nobody,
    Chat,
}

impl Subscriber for KeptTexts {
    fn committed(self: Arc<Self>, change: &Change) {
        match change {
            Change::KeepText { text, .. } => {
                let mut kept = lock(&self.0);
                if kept.len() >= MAX_KEYS {
                    kept.clear();
                }
                kept.insert(text.key, Instant::now());
            }
            Change::Redact(_) | Change::EraseTexts { .. } => lock(&self.0).clear(),
            _ => {}
        }
    }
}

impl<'a> Texts<'a> {
    pub(super) fn new(turn: TurnContext<'a>, kept: &'a KeptTexts) -> Self {
        Self { turn, kept, new: HashMap::new() }
    }

    /// Returns the key of `text`.
    pub(super) fn keep(&mut self, text: &str, owner: Owner) -> Key {
        self.keep_made_of([text], owner, || text.to_owned())
    }

    /// Returns the key of the text that `write` makes of `parts`. It is called only if that text must be stored.
    pub(super) fn keep_made_of<'p>(
        &mut self,
        parts: impl IntoIterator<Item = &'p str>,
        owner: Owner,
        write: impl FnOnce() -> String,
    ) -> Key {
        let TurnContext { journal, setup, job, .. } = self.turn;
        let chat = matches!(owner, Owner::Chat).then(|| self.turn.address());
        let key = key_of(chat, parts);
        let is_stored = lock(&self.kept.0).get(&key).is_some_and(|at| at.elapsed() < TRUSTED_FOR);
        if !is_stored {
            self.new.entry(key).or_insert_with(|| {
                let mut text =
                    SharedText::new(key, setup.masker.mask(&write()), job.id, journal.now());
                text.chat = chat.cloned();
                text
            });
        }
        key
    }

    pub(super) fn add_to(&mut self, batch: &mut Batch) {
        self.new.drain().for_each(|(_, text)| batch.keep_text(text));
    }
}

fn key_of<'p>(chat: Option<&Address>, parts: impl IntoIterator<Item = &'p str>) -> Key {
    let mut hash = Sha256::new();
    let mut add = |part: &str| {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    };
    add(&chat.map(Address::to_string).unwrap_or_default());
    parts.into_iter().for_each(add);
    hash.finalize().iter().take(8).fold(0, |key, byte| key << 8 | Key::from(*byte))
}
