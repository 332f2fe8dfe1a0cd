//! Turning a draft into the arguments that `chat.postMessage` and `chat.update` share.

use claw_protocol::{Draft, Segment, UserId, readable};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{limits::BUTTONS, mrkdwn};

/// The prefix of the `action_id` of every button that claw sends.
pub(crate) const CHOICE_PREFIX: &str = "claw_choice_";
/// The most bytes in a message's `text`. Slack's limit is 4,000 characters, and counting bytes stays within it however
/// Slack counts characters.
const TEXT_BYTES: usize = 4000;
/// The most bytes in a section block, for which Slack's limit is 3,000 characters.
const SECTION_BYTES: usize = 3000;

/// Returns the arguments that show `draft` with its formatting. Blocks are added only for literal text, for buttons and
/// for text that is too long for `text` alone.
pub(crate) fn formatted(draft: &Draft) -> Value {
    with_last_block(draft, buttons(draft))
}

/// Returns the arguments that show `draft` with `result` in place of its buttons.
pub(crate) fn closed(draft: &Draft, result: &str) -> Value {
    // Slack finds no markup and no mention in plain text, and without `emoji` it leaves `:name:` alone too.
    let text = json!({ "type": "plain_text", "text": mrkdwn::escape(result), "emoji": false });
    with_last_block(draft, Some(json!({ "type": "context", "elements": [text] })))
}

/// Returns the arguments that show the text of `draft`, and `last_block` under it.
fn with_last_block(draft: &Draft, last_block: Option<Value>) -> Value {
    let text = if draft.is_literal {
        join_segments(draft, mrkdwn::escape)
    } else {
        join_segments(draft, render_markdown)
    };
    let mut blocks = if draft.is_literal {
        // Nothing in rich text is markup, not even `:name:`.
        let element = |segment| match mentioned_user(segment) {
            Some(user) => json!({ "type": "user", "user_id": user }),
            None => json!({ "type": "text", "text": readable([segment]) }),
        };
        let elements: Vec<_> =
            draft.segments.iter().map(element).filter(|element| element["text"] != "").collect();
        let section = json!({ "type": "rich_text_section", "elements": elements });
        vec![json!({ "type": "rich_text", "elements": [section] })]
    } else if last_block.is_some() || text.len() > TEXT_BYTES {
        // Without `verbatim`, Slack turns a plain `@here` into a ping.
        let section = |text| {
            let text = json!({ "type": "mrkdwn", "text": text, "verbatim": true });
            json!({ "type": "section", "text": text })
        };
        mrkdwn::split(&text, SECTION_BYTES).into_iter().map(section).collect()
    } else {
        return json!({ "text": text, "blocks": [] });
    };
    blocks.extend(last_block);
    // When a message has blocks, its `text` is shown only in notifications.
    json!({ "text": mrkdwn::split(&text, TEXT_BYTES).first(), "blocks": blocks })
}

/// Returns the arguments that show `draft` as plain text. They are the fallback when Slack refuses the blocks.
pub(crate) fn plain(draft: &Draft) -> Value {
    json!({ "text": join_segments(draft, mrkdwn::escape), "mrkdwn": false })
}

/// Returns a hash by which a sent draft can be found in the chat's history. Comparing texts would not work, because
/// Slack rewrites links and emoji.
pub(crate) fn digest(draft: &Draft) -> String {
    format!("{:.32x}", Sha256::digest(draft.text()))
}

/// Joins the segments of `draft`. Mentions are written in Slack's syntax, and all else goes through `write`.
fn join_segments(draft: &Draft, write: fn(&str) -> String) -> String {
    let piece = |segment| match mentioned_user(segment) {
        Some(user) => format!("<@{user}>"),
        None => write(&readable([segment])),
    };
    draft.segments.iter().map(piece).collect()
}

/// Renders Markdown, and keeps the space at either end that separates it from a mention.
fn render_markdown(text: &str) -> String {
    let mut body = mrkdwn::render(text);
    if body.is_empty() {
        body = mrkdwn::escape(text);
    }
    let leading = if text.starts_with(' ') && !body.starts_with("```") { " " } else { "" };
    let trailing = if text.ends_with(' ') { " " } else { "" };
    format!("{leading}{body}{trailing}")
}

/// Returns the user whom `segment` mentions, if their id is safe to put in markup.
fn mentioned_user(segment: &Segment) -> Option<&UserId> {
    match segment {
        Segment::Mention { user, .. }
            if user.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
        {
            Some(user)
        }
        _ => None,
    }
}

/// Returns a block with a button for each choice, or `None` if there are no choices or too many.
fn buttons(draft: &Draft) -> Option<Value> {
    if !(1..=BUTTONS).contains(&draft.choices.len()) {
        return None;
    }
    let elements = draft.choices.iter().enumerate().map(|(index, choice)| {
        let label = format!("{} {}", choice.emoji, choice.value);
        // Slack allows a label 75 characters, and may count one code point as two.
        let label = json!({ "type": "plain_text", "text": format!("{label:.37}") });
        let action_id = format!("{CHOICE_PREFIX}{index}");
        json!({ "type": "button", "action_id": action_id, "text": label, "value": choice.emoji })
    });
    Some(json!({ "type": "actions", "elements": elements.collect::<Vec<_>>() }))
}
