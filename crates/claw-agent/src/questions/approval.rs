//! Approvals: questions whose yes runs a stored call.

use std::fmt::Write as _;

use claw_binding::Question;
use claw_protocol::transcript::ToolCall;
use claw_store::{Audience, Batch};
use serde_json::{Map, Value};

use super::{Prompt, post};
use crate::{notice::Notice, text::APPROVAL_HEADER, turn::Scope};

pub(super) const YES: &str = "✅";
/// The most characters in a prompt. It is one message, so that nobody approves a call of which they saw only a part.
const MAX_CHARS: usize = 3500;

/// Asks the chat's admins whether `call` may run, and returns what the model is told.
pub(crate) async fn request(
    scope: Scope<'_>,
    call: &ToolCall,
    batch: &mut Batch,
) -> Result<String, String> {
    let arguments = Some(call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    // Written out again, so that what is stored is what is shown, even if a key was given twice.
    let arguments: Map<String, Value> =
        serde_json::from_str(arguments).map_err(|error| format!("bad arguments: {error}"))?;
    let (agent, sender) = (scope.agent.config.id.as_str(), scope.job.event.sender.id.as_str());
    let say = |notice| scope.core.say(notice);
    let wish = say(Notice::WantsToRun { agent, sender, tool: &call.name });
    let mut text = format!("{APPROVAL_HEADER} {wish}");
    for (key, value) in &arguments {
        // Writing to a string cannot fail.
        _ = write!(
            text,
            "\n{}: {}",
            literal(&key.as_str().into()).trim_matches('"'),
            literal(value)
        );
    }
    let limit = scope
        .account
        .adapter
        .capabilities()
        .max_chars
        .map_or(MAX_CHARS, |limit| MAX_CHARS.min(limit.saturating_sub(200)));
    if text.chars().count() > limit {
        return Err(format!(
            "this call needs approval, and is too long to show: keep it under {limit} characters"
        ));
    }
    let prompt = Prompt {
        text: scope.setup.masker.mask(&text).into_owned(),
        question: Question::new([(YES, say(Notice::Approve)), ("❌", say(Notice::Deny))])
            .map_err(|error| error.to_string())?,
        audience: Audience::Admins,
        call: Some(ToolCall { arguments: Value::Object(arguments).to_string(), ..call.clone() }),
    };
    let code = post(scope, prompt, batch)
        .await
        .map_err(|why| format!("this call needs approval, but {why}"))?;
    Ok(format!(
        "Not run yet: an admin has been asked to approve it, as {code}. The result will come as a message; do not call it again."
    ))
}

/// Returns `value` as JSON on one line, with every character that could hide or reorder text spelt out.
fn literal(value: &Value) -> String {
    let hides = |c: char| {
        !c.is_ascii() && (c.is_whitespace() || c.escape_debug().len() > 1) || c.is_control()
    };
    value
        .to_string()
        .chars()
        .map(|c| if hides(c) { c.escape_unicode().to_string() } else { c.into() })
        .collect()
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
