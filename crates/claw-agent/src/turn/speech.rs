//! Where the model's words go: those beside its tool calls, and its last ones. Nothing is sent twice.

use claw_protocol::{
    reply::is_no_reply,
    transcript::{Entry, ToolCall},
};
use claw_store::Outcome;
use serde_json::Value;

use super::{Turn, calls::ended_calls, window::Window};
use crate::{
    config::Notice, failure::Failure, handover, kind::Destination, memory::keep_own, text::cut,
    tools::names_chat,
};

/// The built-in tools after which a turn has answered, even if the model says no more.
const ANSWERING_TOOLS: [&str; 4] = ["message", "ask", "react", "sticker"];
/// The most bytes of unsent words that `claw why` shows.
const TRACED_BYTES: usize = 2000;

impl Turn<'_> {
    /// Returns whether the chat has had anything from this turn, including before a restart.
    pub(super) fn has_spoken(&self, window: &Window) -> bool {
        let answers = |name: &str| ANSWERING_TOOLS.contains(&name) && self.is_built_in(name);
        let has_answered = ended_calls(window.turn())
            .any(|(call, result)| !result.is_error && answers(&call.name));
        self.has_posted || has_answered || self.has_sent_words(window)
    }

    /// Returns whether words that came with tool calls have gone to the chat.
    pub(super) fn has_sent_words(&self, window: &Window) -> bool {
        self.speaks_to_chat() && words_beside_calls(window.turn()).next().is_some()
    }

    /// Posts the words that came with tool calls. `window` does not hold them yet.
    ///
    /// If a hook stops them they are cleared, so that they do not count as said.
    pub(super) async fn speak_beside_calls(
        &mut self,
        text: &mut String,
        window: &Window,
    ) -> Result<(), Failure> {
        if text.is_empty() || is_no_reply(text) {
            return Ok(());
        }
        if !self.speaks_to_chat() {
            self.note_unsent("beside its calls, the model said", text);
            return Ok(());
        }
        match self.post(text, window).await {
            Ok(_) => {}
            Err(failure) if failure.is_stop_by_hook() => text.clear(),
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Gives the model's last words to the turn's destination. `is_cut` says that they ran into `max_tokens`.
    pub(super) async fn speak_last(
        &mut self,
        text: &str,
        is_cut: bool,
        window: &Window,
    ) -> Result<Outcome, Failure> {
        let context = self.context;
        match context.kind.destination {
            Destination::Chat => self.answer_chat(text, is_cut, window).await,
            Destination::Parent => {
                let mark = if is_cut { "\n[The report was cut off here.]" } else { "" };
                let report = format!("{text}{mark}");
                handover::report(
                    context.journal,
                    context.job,
                    Ok(&report),
                    &mut self.unsaved.batch,
                );
                Ok(Outcome::Reported)
            }
            Destination::Driver => {
                self.driver.ends_with(if is_no_reply(text) { "" } else { text });
                Ok(Outcome::Silent)
            }
        }
    }

    /// Returns a call of `message` without the words that the turn has sent already, or `None` if it has nothing else.
    ///
    /// Any other call is returned as it is.
    pub(super) fn without_repeat(&self, mut call: ToolCall, window: &Window) -> Option<ToolCall> {
        let message = self.as_message(&call).filter(|_| self.speaks_to_chat());
        let Some((mut arguments, text)) = message else { return Some(call) };
        let (repeated, fresh) = split_repeat(&text, &self.said(window));
        // Speaking what was written is no repeat.
        if repeated.is_empty() || arguments["voice"] == true {
            return Some(call);
        }
        let has_files = arguments["files"].as_array().is_some_and(|files| !files.is_empty());
        arguments["text"] = fresh.into();
        call.arguments = arguments.to_string();
        (has_files || !fresh.is_empty()).then_some(call)
    }

    async fn answer_chat(
        &mut self,
        text: &str,
        is_cut: bool,
        window: &Window,
    ) -> Result<Outcome, Failure> {
        if !is_no_reply(text) && self.post(text, window).await? {
            if is_cut {
                self.speaker.notify(Notice::CutOff, &mut self.unsaved.batch);
            }
            return Ok(Outcome::Replied);
        }
        if self.has_sent_words(window) {
            return Ok(Outcome::Replied);
        }
        if is_no_reply(text) || self.has_spoken(window) {
            return Ok(Outcome::Silent);
        }
        Err(Failure::new("model_error", "the model's answer held nothing that can be sent"))
    }

    /// Posts what is new in `text`, and returns whether there was anything.
    async fn post(&mut self, text: &str, window: &Window) -> Result<bool, Failure> {
        let (repeated, fresh) = split_repeat(text, &self.said(window));
        if !repeated.is_empty() {
            self.note_unsent(
                "this turn had sent these words already, so they are not sent again",
                repeated,
            );
        }
        let checked = self.stop.interrupt(self.speaker.check(fresh)).await??;
        let is_sent = self.speaker.answer(&checked, &mut self.unsaved.batch).await?;
        if is_sent && !self.speaker.is_held() {
            keep_own(self.context, checked.as_str(), &mut self.unsaved.batch);
        }
        Ok(is_sent)
    }

    /// Returns each text that the turn has sent.
    fn said(&self, window: &Window) -> Vec<String> {
        let successes = ended_calls(window.turn()).filter(|(_, result)| !result.is_error);
        let messages =
            successes.filter_map(|(call, _)| self.as_message(call)).map(|(_, text)| text);
        words_beside_calls(window.turn()).map(String::from).chain(messages).collect()
    }

    /// Returns the arguments and the text of `call`, if it calls the built-in `message` for this chat.
    fn as_message(&self, call: &ToolCall) -> Option<(Value, String)> {
        if call.name != "message" || !self.is_built_in(&call.name) {
            return None;
        }
        let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
        let text = arguments["text"].as_str()?.to_owned();
        let is_here =
            arguments["to"].as_str().is_none_or(|to| names_chat(to, self.context.address()));
        is_here.then_some((arguments, text))
    }

    fn is_built_in(&self, tool: &str) -> bool {
        self.tool_context.rights.has_built_in(tool)
    }

    fn speaks_to_chat(&self) -> bool {
        self.context.kind.destination == Destination::Chat
    }

    pub(super) fn note_unsent(&self, why: &str, words: &str) {
        let words = self.context.setup.masker.mask(words);
        self.context.note(&format!("{why}: {:?}", cut(&words, TRACED_BYTES)));
    }
}

fn words_beside_calls(turn: &[Entry]) -> impl Iterator<Item = &str> {
    let answers = turn.iter().filter(|entry| matches!(entry, Entry::Assistant(_)));
    answers.map(Entry::text).filter(|text| !text.is_empty() && !is_no_reply(text))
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
