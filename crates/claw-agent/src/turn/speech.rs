//! What the model says to its chat: the words beside its tool calls, and its last ones. Nothing is sent twice.

use claw_protocol::{
    reply::is_no_reply,
    transcript::{Entry, ToolCall},
};
use claw_store::{Cause, Outcome};
use serde_json::Value;

use super::{Scope, Turn, calls::ended_calls, window::Window};
use crate::{failure::Failure, notice::Notice, outbox, subagent, text::cut};

/// The tools after which a turn has answered, even if the model says no more.
const ANSWERING_TOOLS: [&str; 3] = ["message", "ask", "react"];
/// The most bytes of unsent words that `claw why` shows.
const TRACED_BYTES: usize = 2000;

impl Turn<'_> {
    /// Returns whether the chat has had anything from this turn, before a restart too.
    pub(super) fn has_spoken(&self, window: &Window) -> bool {
        let turn = window.turn();
        let has_answered = ended_calls(turn).any(|(call, result)| {
            !result.is_error && ANSWERING_TOOLS.contains(&call.name.as_str())
        });
        self.has_posted
            || has_answered
            || (self.has_chat() && words_beside_calls(turn).next().is_some())
    }

    /// Posts the words that came with tool calls. `window` does not hold them yet.
    pub(super) fn speak_beside_calls(&mut self, text: &str, window: &Window) {
        if text.is_empty() || is_no_reply(text) {
            return;
        }
        if self.has_chat() {
            self.post(text, window);
        } else {
            self.note_unsent("beside its calls, the model said", text);
        }
    }

    /// Posts the model's last words, unless they say to keep quiet.
    pub(super) fn speak_last(
        &mut self,
        text: &str,
        is_cut: bool,
        window: &Window,
    ) -> Result<Outcome, Failure> {
        let Scope { core, job, .. } = self.scope;
        if let Some(errand) = self.scope.errand {
            errand.ends_with(if is_no_reply(text) { "" } else { text });
            return Ok(Outcome::Silent);
        }
        if job.cause() == Some(&Cause::Task) {
            let mark = if is_cut { "\n[The report was cut off here.]" } else { "" };
            subagent::report(core, job, Ok(&format!("{text}{mark}")), &mut self.batch);
            return Ok(Outcome::Reported);
        }
        if !is_no_reply(text) && self.post(text, window) {
            if is_cut {
                outbox::tell(core, job, core.say(Notice::CutOff), &mut self.batch);
            }
            return Ok(Outcome::Replied);
        }
        if words_beside_calls(window.turn()).next().is_some() {
            return Ok(Outcome::Replied);
        }
        if is_no_reply(text) || self.has_spoken(window) {
            return Ok(Outcome::Silent);
        }
        Err(Failure::new("model_error", "the model's answer held nothing that can be sent"))
    }

    /// A subagent and an errand have none.
    pub(super) fn has_chat(&self) -> bool {
        self.scope.errand.is_none() && self.scope.job.cause() != Some(&Cause::Task)
    }

    /// Posts what is new in `text`, and returns whether there was anything.
    fn post(&mut self, text: &str, window: &Window) -> bool {
        let Scope { core, job, .. } = self.scope;
        let (repeated, fresh) = split_repeat(text, &said(window.turn()));
        if !repeated.is_empty() {
            self.note_unsent(
                "this turn had sent these words already, so they are not sent again",
                repeated,
            );
        }
        let mut drafts = self.scope.drafts(fresh);
        if drafts.is_empty() {
            return false;
        }
        if let Some(preview) = self.preview {
            preview.hand_over(drafts.first_mut());
        }
        outbox::post(core, job, drafts, &mut self.batch);
        self.scope.keep_own(fresh, &mut self.batch);
        true
    }

    fn note_unsent(&mut self, why: &str, words: &str) {
        let words = self.scope.setup.masker.mask(words);
        self.steps.push(self.scope.core.note(&format!("{why}: {:?}", cut(&words, TRACED_BYTES))));
    }
}

/// Returns a call of `message` without the words that `turn` has sent already, or `None` if it has nothing else.
pub(super) fn without_repeat(mut call: ToolCall, turn: &[Entry]) -> Option<ToolCall> {
    let Some((mut arguments, text)) = message_arguments(&call) else { return Some(call) };
    let (repeated, fresh) = split_repeat(&text, &said(turn));
    if repeated.is_empty() {
        return Some(call);
    }
    let has_files = arguments["files"].as_array().is_some_and(|files| !files.is_empty());
    arguments["text"] = fresh.into();
    call.arguments = arguments.to_string();
    (has_files || !fresh.is_empty()).then_some(call)
}

/// Returns each text that `turn` has sent.
fn said(turn: &[Entry]) -> Vec<String> {
    let sent = ended_calls(turn).filter(|(_, result)| !result.is_error);
    let messages = sent.filter_map(|(call, _)| message_arguments(call)).map(|(_, text)| text);
    words_beside_calls(turn).map(String::from).chain(messages).collect()
}

fn words_beside_calls(turn: &[Entry]) -> impl Iterator<Item = &str> {
    let answers = turn.iter().filter(|entry| matches!(entry, Entry::Assistant(_)));
    answers.map(Entry::text).filter(|text| !text.is_empty() && !is_no_reply(text))
}

/// Returns the arguments and the text of a call of `message`.
fn message_arguments(call: &ToolCall) -> Option<(Value, String)> {
    if call.name != "message" {
        return None;
    }
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    let text = arguments["text"].as_str()?.to_owned();
    Some((arguments, text))
}

/// Splits `text` into the start that repeats what was `said`, and the rest.
///
/// Only a whole earlier text counts, or a `text` that is all found in one. Single lines may well come twice, as in code.
fn split_repeat<'t>(text: &'t str, said: &[String]) -> (&'t str, &'t str) {
    if said.is_empty() {
        return ("", text);
    }
    let said: Vec<Vec<&str>> =
        said.iter().map(|text| lines(text).map(|(line, _)| line).collect()).collect();
    let (new, ends): (Vec<&str>, Vec<usize>) = lines(text).unzip();
    let mut count = 0;
    while let Some(rest) = new.get(count..).filter(|rest| !rest.is_empty()) {
        if said.iter().any(|earlier| earlier.windows(rest.len()).any(|lines| lines == rest)) {
            return (text, "");
        }
        let repeated = said.iter().filter(|earlier| rest.starts_with(earlier)).map(Vec::len).max();
        match repeated {
            Some(length @ 1..) => count += length,
            _ => break,
        }
    }
    let end = count.checked_sub(1).and_then(|last| ends.get(last));
    let (repeated, fresh) = text.split_at(end.copied().unwrap_or(0));
    (repeated.trim(), fresh.trim())
}

/// Returns each line that is not blank, without the quotes of a quoted line, and where it ends in `text`.
fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut end = 0;
    let lines = text.split_inclusive('\n').map(move |line| {
        end += line.len();
        (line.trim().trim_matches('"'), end)
    });
    lines.filter(|(line, _)| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_repeats_are_split_off() {
        let said = ["One.\nTwo.".to_owned(), "\"Three.\"".to_owned()];
        for (text, fresh) in [
            ("One.\n\n Two.", ""),
            ("Two.", ""),
            ("Three.", ""),
            ("One.\nTwo.\nThree.\n\nFour.", "Four."),
            ("One.\nFour.", "One.\nFour."),
            ("Three. Or four.", "Three. Or four."),
            ("Four.\nThree.", "Four.\nThree."),
        ] {
            assert_eq!(split_repeat(text, &said).1, fresh, "{text:?}");
        }
    }
}
