//! Keeps new notes out of a conversation's requests for as long as its window still shows the turns that they are about.
//!
//! The notebook and the summary come before the window, so a change to either makes the provider read, and bill, the
//! whole request anew. That happens anyway when the window moves, and until then the notes tell the model nothing new.
//! None of this is stored: after a restart, the newest notes are shown.

use std::{
    collections::HashMap,
    hash::{BuildHasher as _, RandomState},
    sync::{Arc, Mutex},
};

use claw_store::{Id, SessionKey};

use crate::sync::lock;

/// The most conversations whose notes are deferred. Past this, all are shown their newest notes.
const MAX_SESSIONS: usize = 1024;

#[derive(Default)]
pub(super) struct DeferredNotes {
    sessions: Mutex<HashMap<SessionKey, Deferred>>,
    hasher: RandomState,
}

/// What a conversation was shown before its latest notes were taken.
pub(super) struct EarlierNotes {
    pub(super) notebook: String,
    pub(super) summary: Option<String>,
}

struct Deferred {
    /// The request of the window's first turn.
    window: Id,
    earlier: Arc<EarlierNotes>,
    /// The hash of the notebook as the notes have left it.
    written: u64,
}

impl DeferredNotes {
    /// Records that notes on turns in the window that begins with the request `window` replace `earlier` with the
    /// notebook `written`.
    pub(super) fn defer(
        &self,
        session: &SessionKey,
        window: Id,
        earlier: EarlierNotes,
        written: &str,
    ) {
        // The notes before these may be deferred too.
        let earlier =
            self.get(session, window, &earlier.notebook).unwrap_or_else(|| earlier.into());
        let deferred = Deferred { window, earlier, written: self.hasher.hash_one(written) };
        let mut sessions = lock(&self.sessions);
        if sessions.len() >= MAX_SESSIONS && !sessions.contains_key(session) {
            sessions.clear();
        }
        sessions.insert(session.clone(), deferred);
    }

    /// Returns what to show in place of the newest notes, whose notebook is `notebook`.
    ///
    /// There is nothing once the window has moved, or anything else has changed the notebook.
    pub(super) fn get(
        &self,
        session: &SessionKey,
        window: Id,
        notebook: &str,
    ) -> Option<Arc<EarlierNotes>> {
        let sessions = lock(&self.sessions);
        let deferred = sessions.get(session)?;
        let holds = deferred.window == window && deferred.written == self.hasher.hash_one(notebook);
        holds.then(|| Arc::clone(&deferred.earlier))
    }

    pub(super) fn end(&self, session: &SessionKey) {
        lock(&self.sessions).remove(session);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conversation_too_many_has_the_others_shown_their_newest_notes() {
        let notes = DeferredNotes::default();
        let session = |number: usize| SessionKey::from(&*number.to_string());
        let defer = |number| {
            let earlier = EarlierNotes { notebook: "old".into(), summary: None };
            notes.defer(&session(number), Id::default(), earlier, "new");
        };
        let is_deferred = |number| notes.get(&session(number), Id::default(), "new").is_some();
        (0..MAX_SESSIONS).for_each(defer);
        assert!(is_deferred(0));
        defer(MAX_SESSIONS);
        assert!(!is_deferred(0) && is_deferred(MAX_SESSIONS));
    }
}
