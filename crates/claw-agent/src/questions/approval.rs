//! Approvals: questions whose yes runs a stored call.

use std::{fmt::Write as _, time::Duration};

use claw_binding::Question;
use claw_protocol::{tool::ToolError, transcript::ToolCall};
use claw_store::{Audience, Batch, Grant};
use serde_json::{Map, Value};

use super::Questions;
use crate::{
    config::Notice,
    context::TurnContext,
    text::{APPROVAL_HEADER, cut},
    wording::NAME_BYTES,
};

pub(super) const YES: &str = "✅";
const NO: &str = "❌";
pub(super) const YES_FOR_TASK: &str = "🔁";
/// The most characters in which a call is shown. A prompt is one message, so nobody approves a call that they saw only
/// a part of.
const MAX_CHARS: usize = 3500;
/// The room that the choices and the footer need in that message.
const FOOTER_CHARS: usize = 250;

/// A call that needs an admin's approval.
pub(crate) struct Approval<'a> {
    pub(crate) call: &'a ToolCall,
    pub(crate) is_escalated: bool,
    /// How long the admins have to answer.
    pub(crate) ttl: Duration,
    /// The limits on the turn that gets the result.
    pub(crate) grant: Grant,
}

impl Questions {
    /// Asks the chat's admins whether a call may run, and returns what the model is told.
    pub(crate) async fn request_approval(
        &self,
        turn: TurnContext<'_>,
        Approval { call, is_escalated, ttl, grant }: Approval<'_>,
        batch: &mut Batch,
    ) -> Result<String, ToolError> {
        // The arguments are parsed and written out again. What is stored is then what is shown, even if the model gave
        // a key twice.
        let arguments: Map<String, Value> = serde_json::from_str(&call.arguments)
            .map_err(|error| ToolError::new(format!("bad arguments: {error}")))?;
        let text = describe(turn, &self.sender_of(turn).await, &call.name, &arguments);
        let limit = match turn.account.adapter.capabilities().max_chars {
            Some(platform_limit) => MAX_CHARS.min(platform_limit.saturating_sub(FOOTER_CHARS)),
            None => MAX_CHARS,
        };
        if text.chars().count() > limit {
            return Err(ToolError::new(format!(
                "this call needs approval, and is too long to show: keep it under {limit} characters"
            )));
        }

        let options = [
            (YES, turn.setup.say(Notice::Approve)),
            (NO, turn.setup.say(Notice::Deny)),
            (YES_FOR_TASK, turn.setup.say(Notice::ApproveForTask)),
        ];
        let question = Question::new(options).map_err(ToolError::new)?.ttl(ttl);
        let new = self.prepare(turn, question, Audience::Admins).await;
        let new =
            new.map_err(|why| ToolError::new(format!("this call needs approval, but {why}")))?;
        let prompt = format!("{}\n\n{}", new.with_choices(&text), new.footer());
        let choices = new.question.choices().to_vec();
        let part = self.outbound.post_approval(turn.job, &prompt, choices, batch);
        let part = part.ok_or_else(|| ToolError::new("the prompt for the approval is empty"))?;

        let mut inquiry = new.into_inquiry(part, grant);
        let arguments = Value::Object(arguments).to_string();
        inquiry.call = Some(ToolCall { arguments, ..call.clone() });
        inquiry.is_escalated = is_escalated;
        let result = format!(
            "Not run yet: an admin has been asked to approve it, as {}. The result will come as a message; do not call it again.",
            inquiry.code
        );
        batch.inquire(inquiry);
        Ok(result)
    }

    /// Returns the name and the id of whoever began the turn's task. Anyone can take any name, so the id is shown too.
    async fn sender_of(&self, turn: TurnContext<'_>) -> String {
        let sender = &turn.job.event.sender;
        match self.names.shown(turn.account, &turn.address().chat, sender).await {
            name if name == sender.id.as_str() => name,
            name => format!("{} ({})", literal(&cut(&name, NAME_BYTES).into()), sender.id),
        }
    }
}

/// Returns the header of an approval, who wants to run `tool`, and a line for each argument.
fn describe(
    turn: TurnContext<'_>,
    sender: &str,
    tool: &str,
    arguments: &Map<String, Value>,
) -> String {
    let agent = turn.agent.name();
    let wish = turn.setup.say(Notice::WantsToRun { agent, sender, tool });
    let mut text = format!("{APPROVAL_HEADER} {wish}");
    for (key, value) in arguments {
        let key = literal(&key.as_str().into());
        // Writing to a string cannot fail.
        _ = write!(text, "\n{}: {}", key.trim_matches('"'), literal(value));
    }
    text
}

/// Returns `value` as JSON on one line, with every character that could hide or reorder text spelt out.
fn literal(value: &Value) -> String {
    let is_invisible = |c: char| c.is_whitespace() || c.escape_debug().len() > 1;
    let must_be_spelt = |c: char| c.is_control() || (!c.is_ascii() && is_invisible(c));
    let spell = |c: char| if must_be_spelt(c) { c.escape_unicode().to_string() } else { c.into() };
    value.to_string().chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_shown_call_is_invisible() {
        let shown = literal(&"ls 文件\n\u{202e}rm\u{200b}\u{2028}".into());
        assert_eq!(shown, r#""ls 文件\n\u{202e}rm\u{200b}\u{2028}""#);
    }
}
