//! Turns the requests of a running turn into records.
//!
//! A request is made before its newest entries are committed, and they may never be. So its record is finished at the
//! turn's next commit, when it is known what the log holds.

use std::{borrow::Cow, cmp::Reverse, mem};

use claw_llm::{Attempt, Request};
use claw_protocol::{
    Masker,
    tool::ToolSpec,
    transcript::{Entry, Image, Input},
};
use claw_store::{Action, Batch, Session, Step};
use jiff::Timestamp;
use serde_json::json;

use super::{
    record::{Base, Fragment, Item, Key, Place, RequestRecord, StoredTool, checksum},
    texts::{KeptTexts, Owner, Texts},
};
use crate::{
    context::TurnContext,
    memory::{OWN_NOTEBOOK, RecalledLine, SHARED_NOTEBOOK},
    text::text_mut,
    workspace::Character,
};

pub(crate) struct Recorder<'a> {
    turn: TurnContext<'a>,
    is_on: bool,
    texts: Texts<'a>,
    /// The committed entries of the log, from the position `start` on. It stays empty for a log that will be erased.
    log: Vec<Entry>,
    start: u64,
    recalled: Vec<RecalledLine>,
    unfinished: Vec<Unfinished>,
    /// All items of the last finished record.
    last_items: Vec<Item>,
}

/// A record that still lacks its items.
struct Unfinished {
    at: Timestamp,
    record: RequestRecord,
    entries: Vec<Shown>,
}

/// One entry of a request.
enum Shown {
    /// It is at this position of the log.
    Logged(u64),
    /// It was not in the log when the request was made. The paths of its pictures stand for its images.
    Other(Entry, Vec<String>),
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(turn: TurnContext<'a>, stored: &Session, kept: &'a KeptTexts) -> Self {
        // An errand is shown words from several chats, and erasing one of those would not reach its requests.
        let is_on = turn.journal.store.keeps_texts() && !turn.kind.is_driven();
        let mut recorder = Self {
            turn,
            is_on,
            texts: Texts::new(turn, kept),
            log: Vec::new(),
            start: stored.start,
            recalled: Vec::new(),
            unfinished: Vec::new(),
            last_items: Vec::new(),
        };
        recorder.extend_log(stored.window.iter().map(|logged| &logged.entry));
        recorder
    }

    /// Says which memories the recalled lines of the turn show.
    pub(crate) fn set_recalled(&mut self, lines: Vec<RecalledLine>) {
        self.recalled = lines;
    }

    /// Begins the record of a request that is about to be made.
    pub(crate) fn add(
        &mut self,
        request: &Request<'_>,
        place: Place,
        character: &Character,
        path_of: impl Fn(&Image) -> Option<String>,
    ) {
        if !self.is_on {
            return;
        }
        let masked: Vec<_> =
            request.entries.iter().map(|entry| mask(entry, &self.turn.setup.masker)).collect();
        let identity = character.identity(&self.turn.agent.config);
        let after_identity = request.system.strip_prefix(&identity);
        let record = RequestRecord {
            place,
            model: String::new(),
            is_unanswered: true,
            identity: after_identity.map(|_| self.texts.keep(&identity, Owner::Nobody)),
            system: self.keep_system(after_identity.unwrap_or(request.system)),
            tools: self.keep_tools(request.tools),
            repeated: 0,
            items: Vec::new(),
            zone: self.turn.agent.config.settings.timezone.clone(),
            max_tokens: request.max_tokens,
            temperature: request.temperature,
            checksum: checksum(masked.iter().map(AsRef::as_ref)),
        };

        let mut entries = Vec::new();
        let mut next = 0;
        for entry in masked {
            // The entries of a request mostly follow one another as they do in the log.
            let mut indexes = (next..self.log.len()).chain(0..next);
            if let Some(index) = indexes.find(|index| self.log[*index] == *entry) {
                next = index + 1;
                entries.push(Shown::Logged(self.start + index as u64));
                continue;
            }
            let mut entry = entry.into_owned();
            let mut pictures = Vec::new();
            if let Entry::User(input) = &mut entry {
                pictures.extend(mem::take(&mut input.images).iter().filter_map(&path_of));
            }
            entries.push(Shown::Other(entry, pictures));
        }
        self.unfinished.push(Unfinished { at: self.turn.journal.now(), record, entries });
    }

    /// Notes a try of the newest request.
    pub(crate) fn tried(&mut self, attempt: &Attempt<'_>) {
        if let Some(Unfinished { record, .. }) = self.unfinished.last_mut() {
            attempt.model.clone_into(&mut record.model);
            record.is_unanswered = attempt.result.is_err();
        }
    }

    /// Adds the records so far to `batch`, which also appends `logged` to the log.
    pub(crate) fn finish(&mut self, logged: &[Entry], batch: &mut Batch) {
        self.extend_log(logged.iter());
        let mut steps = Vec::new();
        for Unfinished { at, mut record, entries } in mem::take(&mut self.unfinished) {
            let mut items = Vec::new();
            for entry in entries {
                match (self.item_of(entry), items.last_mut()) {
                    (Item::Log(start, end), Some(Item::Log(_, last_end))) if start == *last_end => {
                        *last_end = end
                    }
                    (item, _) => items.push(item),
                }
            }
            record.repeated =
                items.iter().zip(&self.last_items).take_while(|(new, old)| new == old).count();
            record.items = items[record.repeated..].to_vec();
            self.last_items = items;
            steps.push(Step::new(at, Action::request(json!(record))));
        }
        self.texts.add_to(batch);
        batch.trace(self.turn.job.id, steps);
    }

    fn extend_log<'e>(&mut self, entries: impl Iterator<Item = &'e Entry>) {
        if self.is_on && self.turn.session.task().is_none() {
            self.log.extend(entries.cloned());
        }
    }

    /// Stores the rest of a system prompt, cut where one piece changes without the others.
    fn keep_system(&mut self, text: &str) -> Vec<Key> {
        let (text, own) = text.split_at(text.find(OWN_NOTEBOOK).unwrap_or(text.len()));
        let (rules, shared) = text.split_at(text.find(SHARED_NOTEBOOK).unwrap_or(text.len()));
        let pieces = [(rules, Owner::Nobody), (shared, Owner::Nobody), (own, Owner::Chat)];
        pieces
            .into_iter()
            .filter(|(text, _)| !text.is_empty())
            .map(|(text, owner)| self.texts.keep(text, owner))
            .collect()
    }

    fn keep_tools(&mut self, tools: &[&ToolSpec]) -> Key {
        let parts =
            tools.iter().flat_map(|tool| [&tool.name, &tool.description, tool.parameters.get()]);
        let write = || {
            let stored: Vec<_> = tools.iter().copied().map(StoredTool::from).collect();
            // Strings and valid JSON can always be written.
            serde_json::to_string(&stored).unwrap_or_default()
        };
        self.texts.keep_made_of(parts, Owner::Nobody, write)
    }

    fn item_of(&mut self, shown: Shown) -> Item {
        let (mut entry, pictures) = match shown {
            Shown::Logged(position) => return Item::Log(position, position + 1),
            Shown::Other(entry, pictures) => (entry, pictures),
        };
        let text = mem::take(text_mut(&mut entry));
        let Some((position, (before, after))) = self.find_in_log(&entry, &text) else {
            if let Entry::User(input) = &mut entry {
                *input = Input::default();
            }
            let base = Base::Text(self.texts.keep(&json!(entry).to_string(), Owner::Chat));
            return Item::Entry { base, text: self.fragments(&text), pictures };
        };
        if before.is_empty() && after.is_empty() && pictures.is_empty() {
            return Item::Log(position, position + 1);
        }
        let text = [self.fragments(before), vec![Fragment::Own], self.fragments(after)].concat();
        Item::Entry { base: Base::Log(position), text, pictures }
    }

    /// Finds the longest entry of the log that is part of `text`, and otherwise the same as `entry`.
    ///
    /// It returns the position of that entry, and what `text` has before and after it, such as recalled lines.
    fn find_in_log<'t>(&self, entry: &Entry, text: &'t str) -> Option<(u64, (&'t str, &'t str))> {
        let mut candidates: Vec<_> = (self.log.iter().zip(self.start..))
            .filter(|(logged, _)| differs_only_in_text(logged, entry))
            .map(|(logged, position)| (position, logged.text()))
            .collect();
        // Most entries are logged as they were shown, and a search costs far more than a comparison.
        if let Some((position, _)) = candidates.iter().find(|(_, logged)| *logged == text) {
            return Some((*position, ("", "")));
        }
        candidates.sort_by_key(|(_, logged)| Reverse(logged.len()));
        candidates
            .into_iter()
            .find_map(|(position, logged)| Some((position, text.split_once(logged)?)))
    }

    /// Returns `text` as recalled lines, and the stored texts between them.
    fn fragments(&mut self, text: &str) -> Vec<Fragment> {
        let source_of = |line: &str| self.recalled.iter().find(|recalled| recalled.line == line);
        let lines: Vec<_> =
            text.split_inclusive('\n').map(|line| (line, source_of(line))).collect();
        let scope_of = |source: &Option<&RecalledLine>| source.map(|source| source.scope.clone());
        let mut fragments = Vec::new();
        for run in lines.chunk_by(|(_, source), (_, next)| scope_of(source) == scope_of(next)) {
            let numbers = run.iter().filter_map(|(_, source)| Some(source.as_ref()?.number));
            fragments.push(match run.first().and_then(|(_, source)| scope_of(source)) {
                Some(scope) => Fragment::Recalled(scope, numbers.collect()),
                None => Fragment::Text(
                    self.texts
                        .keep(&run.iter().map(|(line, _)| *line).collect::<String>(), Owner::Chat),
                ),
            });
        }
        fragments
    }
}

/// Returns whether the model would be sent the same for both entries, if they had the same text.
fn differs_only_in_text(logged: &Entry, other: &Entry) -> bool {
    match (logged, other) {
        (Entry::User(_), Entry::User(_)) => true,
        (Entry::Assistant(logged), Entry::Assistant(other)) => {
            logged.calls == other.calls && logged.replay == other.replay
        }
        (Entry::Tool(logged), Entry::Tool(other)) => {
            logged.call_id == other.call_id && logged.is_error == other.is_error
        }
        _ => false,
    }
}

/// Returns `entry` without any secret. One that had a secret no longer matches the log, and so is stored as masked.
fn mask<'e>(entry: &'e Entry, masker: &Masker) -> Cow<'e, Entry> {
    let mut masked = Cow::Borrowed(entry);
    if let Cow::Owned(text) = masker.mask(entry.text()) {
        *text_mut(masked.to_mut()) = text;
    }
    let Entry::Assistant(answer) = entry else { return masked };
    for (index, call) in answer.calls.iter().enumerate() {
        if let Cow::Owned(arguments) = masker.mask(&call.arguments)
            && let Entry::Assistant(answer) = masked.to_mut()
        {
            answer.calls[index].arguments = arguments;
        }
    }
    masked
}
