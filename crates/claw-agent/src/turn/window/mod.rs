//! The part of a conversation that a model is shown, repaired so that it is valid and shortened so that it fits.

mod head;
mod shorten;

use std::borrow::Cow;

use claw_protocol::transcript::{Entry, Input, ToolResult};
use claw_store::{Id, Session};

pub(super) use self::head::EARLIER;
use self::{head::Head, shorten::shorten_turn};
use super::{
    estimate::{text_tokens, tokens},
    marks::ends_failed_turn,
};
use crate::text::{quoted, text_mut};

pub(super) const INTERRUPTED: &str =
    "interrupted: the call was cut off and may or may not have taken effect. It was not run again.";
/// Stands for the model between a message and a result or another message before it.
const BREAK: &str = "[Interrupted by the next message.]";

/// The entries that a model is shown. They start with a user's message, and every tool call has its result.
#[derive(Clone)]
pub(super) struct Window {
    entries: Vec<Entry>,
    /// The turns before the current one, oldest first.
    earlier: Vec<EarlierTurn>,
    /// The position of the current turn in the log.
    current: u64,
    /// The request of the current turn.
    request: Id,
    follows_failure: bool,
    pub(super) head: Head,
    /// How many bytes at the start of the first entry are the head.
    head_len: usize,
}

/// Where a finished turn is in the log and in the window.
#[derive(Clone)]
struct EarlierTurn {
    /// The position of its first entry in the log.
    position: u64,
    /// How many entries it has in the window.
    len: usize,
    request: Id,
}

impl Window {
    /// Builds the window, repairing what crashes and stops have left in `session`. The entries that `request` wrote are the current turn.
    pub(super) fn new(session: Session, request: Id) -> Self {
        let last = session.window.last();
        let follows_failure = last.is_some_and(|logged| ends_failed_turn(&logged.entry));
        let mut window = Self {
            entries: Vec::new(),
            earlier: Vec::new(),
            current: session.end(),
            request,
            follows_failure,
            head: Head::default(),
            head_len: 0,
        };
        // The ids of the calls that have no result yet.
        let mut open = Vec::<String>::new();
        // For each turn: its position in the log, its index in `entries`, and its request.
        let mut starts = Vec::<(u64, usize, Id)>::new();
        for (logged, position) in session.window.into_iter().zip(session.start..) {
            match &logged.entry {
                Entry::Tool(result) => match open.iter().position(|id| *id == result.call_id) {
                    Some(index) => _ = open.remove(index),
                    None => continue,
                },
                Entry::Assistant(answer)
                    if starts.is_empty() || (answer.text.is_empty() && answer.calls.is_empty()) =>
                {
                    continue;
                }
                Entry::Assistant(answer) => {
                    window.close_interrupted(&mut open);
                    open.extend(answer.calls.iter().map(|call| call.id.clone()));
                }
                Entry::User(_) => {
                    window.close_interrupted(&mut open);
                    // A message that has steered a turn is part of it.
                    let is_retry = window.entries.last().is_some_and(ends_failed_turn);
                    if is_retry || starts.last().is_none_or(|(.., owner)| *owner != logged.request)
                    {
                        starts.push((position, window.entries.len(), logged.request));
                    }
                }
            }
            window.entries.push(logged.entry);
        }
        window.close_interrupted(&mut open);
        let mut end = window.entries.len();
        let mut may_be_current = !follows_failure;
        for (position, index, owner) in starts.into_iter().rev() {
            if std::mem::take(&mut may_be_current) && owner == request {
                window.current = position;
            } else {
                window.earlier.push(EarlierTurn { position, len: end - index, request: owner });
            }
            end = index;
        }
        window.earlier.reverse();
        window
    }

    /// Returns the position in the log at which the window starts.
    pub(super) fn start(&self) -> u64 {
        self.earlier.first().map_or(self.current, |turn| turn.position)
    }

    /// Returns the position in the log at which the current turn starts.
    pub(super) fn turn_position(&self) -> u64 {
        self.current
    }

    /// Returns the request of the oldest earlier turn that the window holds.
    pub(super) fn oldest(&self) -> Option<Id> {
        self.earlier.first().map(|turn| turn.request)
    }

    /// Returns the request of the current turn.
    pub(super) fn request(&self) -> Id {
        self.request
    }

    /// Returns the requests of the earlier turns, oldest first. That of the task comes first even if its turn is gone.
    pub(super) fn earlier_requests(&self) -> impl Iterator<Item = Id> {
        let task = self.head.task.iter().map(|(request, _)| *request);
        task.filter(|request| !self.has_turn(*request))
            .chain(self.earlier.iter().map(|turn| turn.request))
    }

    /// Returns whether the turn before this one ended without an answer.
    pub(super) fn follows_failure(&self) -> bool {
        self.follows_failure
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Returns each entry with the request of its turn, and its place in that turn.
    pub(super) fn entries_mut(&mut self) -> impl Iterator<Item = (Id, usize, &mut Entry)> {
        self.remove_head();
        let earlier = self.earlier.iter().map(|turn| (turn.request, turn.len));
        let turns = earlier.chain([(self.request, usize::MAX)]);
        let places = turns.flat_map(|(request, len)| (0..len).map(move |place| (request, place)));
        places.zip(&mut self.entries).map(|((request, place), entry)| (request, place, entry))
    }

    /// Returns the request and the entries of each turn, the current one first.
    pub(super) fn turns_backwards(&self) -> impl Iterator<Item = (Id, &[Entry])> {
        let mut end = self.history_len();
        let earlier = self.earlier.iter().rev().map(move |turn| {
            end -= turn.len;
            (turn.request, &self.entries[end..end + turn.len])
        });
        [(self.request, self.turn())].into_iter().chain(earlier)
    }

    /// Shows `replacement` in place of each earlier turn whose request `is_chosen`.
    pub(super) fn replace_earlier(
        &mut self,
        is_chosen: impl Fn(Id) -> bool,
        replacement: &[Entry],
    ) {
        self.remove_head();
        let mut start = 0;
        for turn in &mut self.earlier {
            if is_chosen(turn.request) {
                self.entries.splice(start..start + turn.len, replacement.iter().cloned());
                turn.len = replacement.len();
            }
            start += turn.len;
        }
    }

    /// Adds `remark` to the newest entry, unless it ends with that already.
    pub(super) fn remark(&mut self, remark: &str) {
        if let Some(text) = self.newest_text().filter(|text| !text.ends_with(remark)) {
            text.push_str(remark);
        }
    }

    /// Returns the text of the newest entry.
    pub(super) fn newest_text(&mut self) -> Option<&mut String> {
        self.entries.last_mut().map(text_mut)
    }

    /// Returns the newest entry, if it is an input.
    pub(super) fn newest_input(&mut self) -> Option<&mut Input> {
        match self.entries.last_mut() {
            Some(Entry::User(input)) => Some(input),
            _ => None,
        }
    }

    /// Returns whether a message in the window has `text`, as it is or in a quoted line.
    pub(super) fn shows(&self, text: &str) -> bool {
        let quoted = quoted(text, usize::MAX);
        self.entries
            .iter()
            .any(|entry| entry.text().contains(text) || entry.text().contains(&quoted))
    }

    /// Returns the entries of the current turn.
    pub(super) fn turn(&self) -> &[Entry] {
        self.entries.get(self.history_len()..).unwrap_or_default()
    }

    /// Returns the message that began the current turn.
    pub(super) fn input(&mut self) -> Option<&mut Input> {
        let index = self.history_len();
        match self.entries.get_mut(index) {
            Some(Entry::User(input)) => Some(input),
            _ => None,
        }
    }

    pub(super) fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// Keeps at most `messages` entries of history.
    ///
    /// It drops half at a time, so that most requests begin as the previous one did and can use the provider's cache.
    pub(super) fn keep(&mut self, messages: usize) {
        if self.history_len() > messages {
            while self.history_len() > messages / 2
                && (self.earlier.len() > 1 || self.history_len() > messages)
            {
                self.drop_oldest();
            }
        }
    }

    /// Returns entries that take at most about `budget` tokens.
    ///
    /// Earlier turns are dropped from the window itself. The current turn is shortened only in the returned copy, and
    /// always keeps its question and its last round of calls.
    pub(super) fn fit(&mut self, budget: usize) -> Cow<'_, [Entry]> {
        self.remove_head();
        let mut size = tokens(&self.entries);
        if size + text_tokens(&self.head_text()) > budget {
            while size + text_tokens(&self.head_text()) > budget - budget / 4
                && !self.earlier.is_empty()
            {
                size -= self.drop_oldest();
            }
        }
        let head = self.head_text();
        size += text_tokens(&head);
        if let Some(first) = self.entries.first_mut() {
            text_mut(first).insert_str(0, &head);
            self.head_len = head.len();
        }
        if size > budget {
            shorten_turn(self.entries.clone(), budget).into()
        } else {
            self.entries.as_slice().into()
        }
    }

    fn has_turn(&self, request: Id) -> bool {
        self.earlier.iter().any(|turn| turn.request == request)
    }

    /// Returns the head as it is now, which is empty while the window starts where the log does.
    fn head_text(&self) -> String {
        match self.start() {
            0 => String::new(),
            _ => self.head.text(|request| self.has_turn(request)),
        }
    }

    fn remove_head(&mut self) {
        let len = std::mem::take(&mut self.head_len);
        if let Some(first) = self.entries.first_mut() {
            text_mut(first).drain(..len);
        }
    }

    fn history_len(&self) -> usize {
        self.earlier.iter().map(|turn| turn.len).sum()
    }

    /// Drops the oldest turn and returns its size in tokens.
    fn drop_oldest(&mut self) -> usize {
        self.head.earlier_summary = None;
        let oldest = self.earlier.remove(0);
        tokens(self.entries.drain(..oldest.len).as_slice())
    }

    /// Adds a result that says that the call was interrupted, for each call in `open`.
    fn close_interrupted(&mut self, open: &mut Vec<String>) {
        let results = open.drain(..).map(|call_id| ToolResult {
            call_id,
            text: INTERRUPTED.into(),
            is_error: true,
        });
        self.entries.extend(results.map(Entry::Tool));
    }
}

/// Puts a word from the model before each input that follows a tool's result or another input, as some APIs demand.
pub(super) fn separate_inputs(entries: &mut Cow<'_, [Entry]>) {
    for index in (1..entries.len()).rev() {
        if let [Entry::User(_) | Entry::Tool(_), Entry::User(_)] = entries[index - 1..=index] {
            entries.to_mut().insert(index, Entry::assistant(BREAK));
        }
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::transcript::{Answer, Replay, ToolCall};
    use claw_store::Logged;
    use claw_testkit::history_fault;

    use super::{shorten::ROUNDS_CUT, *};

    fn calls(ids: &[&str]) -> Entry {
        let call = |id: &&str| ToolCall {
            id: id.to_string(),
            name: "look".into(),
            arguments: "{}".into(),
        };
        Entry::Assistant(Answer::new("", ids.iter().map(call).collect()))
    }

    fn result(id: &str, text: &str) -> Entry {
        Entry::Tool(ToolResult { call_id: id.into(), text: text.into(), is_error: false })
    }

    fn window(history: &[Entry], question: &str) -> Window {
        let mut session = Session::default();
        let ids = claw_store::Ids::after(Id::default());
        let mut request = Id::default();
        for entry in history {
            if matches!(entry, Entry::User(_)) {
                request = ids.next(jiff::Timestamp::UNIX_EPOCH);
            }
            session.window.push(Logged { request, entry: entry.clone() });
        }
        let mut window = Window::new(session, Id::at(jiff::Timestamp::MAX));
        window.push(Entry::user(question));
        window
    }

    #[test]
    fn a_call_and_its_result_stay_together_wherever_history_is_cut() {
        let turn = [
            Entry::user("go"),
            calls(&["c1", "c2"]),
            result("c1", "a"),
            result("c2", "b"),
            Entry::assistant("done"),
        ];
        let log = [turn.clone(), turn].concat();
        for from in 0..=log.len() {
            for to in from..=log.len() {
                for room in 0..12 {
                    let mut window = window(&log[from..to], "next");
                    window.keep(room);
                    assert!(window.history_len() <= room);
                    assert_eq!(
                        history_fault(&window.fit(room * 25)),
                        None,
                        "{from}..{to} in {room}"
                    );
                }
            }
        }
    }

    #[test]
    fn reasoning_counts_and_goes_before_any_words_do() {
        let mut thoughtful = calls(&["a"]);
        if let Entry::Assistant(answer) = &mut thoughtful {
            let data = serde_json::json!([{ "thinking": "hm ".repeat(5000) }]);
            answer.replay = Some(Replay { provider: "test".into(), data });
        }
        let mut window = window(&[], &"question ".repeat(100));
        window.push(thoughtful);
        window.push(result("a", "finding"));
        assert!(tokens(window.entries()) > 5000);
        let fitted = window.fit(1000);
        assert!(tokens(&fitted) <= 1000);
        assert!(!fitted[0].text().contains("cut"));
    }

    #[test]
    fn the_question_outlasts_its_early_rounds() {
        let mut window = window(&[], "the question");
        for round in 0..20 {
            window.push(calls(&[&format!("c{round}")]));
            window.push(result(&format!("c{round}"), &format!("finding {round}")));
        }
        let fitted = window.fit(320);
        assert_eq!(fitted[0].text(), format!("the question{ROUNDS_CUT}"));
        assert_eq!(fitted.len(), 11);
        assert_eq!(fitted[10].text(), "finding 19");
        assert_eq!(history_fault(&fitted), None);
    }

    #[test]
    fn large_results_of_one_round_are_cut_to_fit() {
        let mut window = window(&[Entry::user("old"), Entry::assistant("older")], "the question");
        window.push(calls(&["a", "b", "c", "d"]));
        for id in ["a", "b", "c", "d"] {
            window.push(result(id, &"字".repeat(3000)));
        }
        let fitted = window.fit(6000);
        assert!((4000..=6000).contains(&tokens(&fitted)));
        assert!(fitted[0].text().starts_with(EARLIER));
        assert!(fitted[2..].iter().all(|entry| entry.text().contains("bytes cut")));
        assert_eq!(window.start(), 2);
    }
}
