//! What a draft becomes: the arguments that posting and editing share.

use claw_protocol::{Draft, Segment, UserId, readable};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{limits::BUTTONS, mrkdwn};

/// Starts the `action_id` of each of our buttons.
pub(crate) const CHOICE: &str = "claw_choice_";
/// Slack's limits are 4,000 and 3,000 characters. Bytes are within them however it counts.
const TEXT_BYTES: usize = 4000;
const SECTION_BYTES: usize = 3000;

/// Returns `text`, with `blocks` where that is not enough.
pub(crate) fn formatted(draft: &Draft) -> Value {
    let text =
        if draft.is_literal { joined(draft, mrkdwn::escape) } else { joined(draft, rendered) };
    let buttons = buttons(draft);
    let mut blocks = if draft.is_literal {
        // Nothing in rich text is markup, not even `:name:`.
        let element = |segment| match mentioned(segment) {
            Some(user) => json!({ "type": "user", "user_id": user }),
            None => json!({ "type": "text", "text": readable([segment]) }),
        };
        let elements: Vec<_> =
            draft.segments.iter().map(element).filter(|element| element["text"] != "").collect();
        vec![
            json!({ "type": "rich_text", "elements": [{ "type": "rich_text_section", "elements": elements }] }),
        ]
    } else if buttons.is_some() || text.len() > TEXT_BYTES {
        // Without `verbatim`, Slack makes a ping of a plain `@here`.
        let section = |text| json!({ "type": "section", "text": { "type": "mrkdwn", "text": text, "verbatim": true } });
        mrkdwn::split(&text, SECTION_BYTES).into_iter().map(section).collect()
    } else {
        return json!({ "text": text, "blocks": [] });
    };
    blocks.extend(buttons);
    // Beside blocks, `text` is only what a notification shows.
    json!({ "text": mrkdwn::split(&text, TEXT_BYTES).first(), "blocks": blocks })
}

/// Returns the form for when Slack has refused the blocks.
pub(crate) fn plain(draft: &Draft) -> Value {
    json!({ "text": joined(draft, mrkdwn::escape), "mrkdwn": false })
}

/// Returns the mark by which a sent draft is known again. Its text would not do: Slack rewrites links and emoji.
pub(crate) fn digest(draft: &Draft) -> String {
    format!("{:.32x}", Sha256::digest(draft.text()))
}

fn joined(draft: &Draft, write: fn(&str) -> String) -> String {
    let piece = |segment| {
        mentioned(segment).map_or_else(|| write(&readable([segment])), |user| format!("<@{user}>"))
    };
    draft.segments.iter().map(piece).collect()
}

/// Renders Markdown, and keeps the spaces that set it off from a mention.
fn rendered(text: &str) -> String {
    let space = |is_there| if is_there { " " } else { "" };
    let body = Some(mrkdwn::render(text))
        .filter(|body| !body.is_empty())
        .unwrap_or_else(|| mrkdwn::escape(text));
    format!(
        "{}{body}{}",
        space(text.starts_with(' ') && !body.starts_with("```")),
        space(text.ends_with(' '))
    )
}

fn mentioned(segment: &Segment) -> Option<&UserId> {
    match segment {
        Segment::Mention { user, .. }
            if user.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
        {
            Some(user)
        }
        _ => None,
    }
}

fn buttons(draft: &Draft) -> Option<Value> {
    let elements = draft.choices.iter().enumerate().map(|(index, choice)| {
        let label = format!("{} {}", choice.emoji, choice.value);
        // A label may have 75 characters, and each of these may count as two.
        let label = json!({ "type": "plain_text", "text": format!("{label:.37}") });
        json!({ "type": "button", "action_id": format!("{CHOICE}{index}"), "text": label, "value": choice.emoji })
    });
    (1..=BUTTONS)
        .contains(&draft.choices.len())
        .then(|| json!({ "type": "actions", "elements": elements.collect::<Vec<_>>() }))
}
