//! From a draft to the `content` of a card or a post.

use claw_protocol::{Draft, Segment, readable};
use serde_json::{Value, json};

use crate::{limits::CONTENT_BYTES, markdown};

/// Returns whether a card would show more of the draft than a post.
pub(crate) fn needs_card(draft: &Draft) -> bool {
    let is_formatted =
        |segment: &Segment| matches!(segment, Segment::Text(text) if !markdown::is_plain(text));
    !draft.choices.is_empty() || (!draft.is_literal && draft.segments.iter().any(is_formatted))
}

/// Returns the draft as a card, unless that would be too large.
pub(crate) fn card(draft: &Draft) -> Option<String> {
    let plain = |text: String| json!({ "tag": "plain_text", "content": text });
    let mut elements = vec![if draft.is_literal {
        json!({ "tag": "div", "text": plain(draft.text()) })
    } else {
        json!({ "tag": "markdown", "content": card_markdown(&draft.segments)? })
    }];
    elements.extend(draft.choices.iter().map(|choice| {
        json!({
            "tag": "button",
            "text": plain(format!("{} {:.80}", choice.emoji, choice.value)),
            "behaviors": [{ "type": "callback", "value": { "emoji": choice.emoji } }],
        })
    }));
    let card = json!({ "schema": "2.0", "config": { "update_multi": true }, "body": { "elements": elements } });
    let card = card.to_string();
    // In the request it is a string, in which these two are escaped again.
    (card.len() + card.matches(['"', '\\']).count() <= CONTENT_BYTES).then_some(card)
}

/// Returns the draft's text exactly, as a post. A `text` message would not do: Feishu reads tags in one.
pub(crate) fn post(draft: &Draft) -> String {
    let element = |segment: &Segment| match pinged(segment) {
        Some(user) => json!({ "tag": "at", "user_id": user }),
        None => json!({ "tag": "text", "text": readable([segment]) }),
    };
    let elements: Vec<Value> = draft.segments.iter().map(element).collect();
    json!({ "zh_cn": { "content": [elements] } }).to_string()
}

fn card_markdown(segments: &[Segment]) -> Option<String> {
    let piece = |segment: &Segment| match (segment, pinged(segment)) {
        (_, Some(user)) => Some(format!(" <at id={user}></at> ")),
        (Segment::Text(text), _) => markdown::render(text),
        _ => Some(markdown::escape(&readable([segment]))),
    };
    segments.iter().map(piece).collect()
}

/// Returns whom a segment mentions, if that is one person's id.
fn pinged(segment: &Segment) -> Option<&str> {
    let Segment::Mention { user, .. } = segment else { return None };
    let is_id = |id: &&str| id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    Some(user.as_str()).filter(is_id).filter(|id| !id.eq_ignore_ascii_case("all"))
}
