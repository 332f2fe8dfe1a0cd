//! Turns a draft into the `content` of a card or a post.

use claw_protocol::{Draft, Segment, readable};
use serde_json::{Value, json};

use crate::{limits::MAX_CONTENT_BYTES, markdown};

/// Returns whether a card would show more of the draft than a post.
pub(crate) fn needs_card(draft: &Draft) -> bool {
    let is_formatted =
        |segment: &Segment| matches!(segment, Segment::Text(text) if !markdown::is_plain(text));
    !draft.choices.is_empty() || (!draft.is_literal && draft.segments.iter().any(is_formatted))
}

/// Returns the draft as a card, unless that would be too large.
pub(crate) fn card(draft: &Draft) -> Option<String> {
    let mut elements = vec![text_element(draft)?];
    elements.extend(draft.choices.iter().map(|choice| {
        json!({
            "tag": "button",
            "text": plain_text(&format!("{} {:.80}", choice.emoji, choice.value)),
            "behaviors": [{ "type": "callback", "value": { "emoji": choice.emoji } }],
        })
    }));
    let card = card_of(&elements);
    // The request carries the card as a JSON string, in which each quote and backslash is escaped again.
    let escaped_size = card.len() + card.matches(['"', '\\']).count();
    (escaped_size <= MAX_CONTENT_BYTES).then_some(card)
}

/// Returns the draft's card with `result` in place of its buttons, or `None` if the draft cannot have been a card.
///
/// A result line always fits in the room between [`MAX_CONTENT_BYTES`] and Feishu's own limit.
pub(crate) fn closed_card(draft: &Draft, result: &str) -> Option<String> {
    card(draft)?;
    let result = json!({ "tag": "div", "text": plain_text(result) });
    Some(card_of(&[text_element(draft)?, result]))
}

/// Returns a post that shows the draft's text exactly. A `text` message cannot do that, because Feishu interprets tags
/// in it.
pub(crate) fn post(draft: &Draft) -> String {
    json!({ "zh_cn": { "content": [paragraph(draft)] } }).to_string()
}

/// Returns the draft's post with `result` as a second paragraph.
pub(crate) fn closed_post(draft: &Draft, result: &str) -> String {
    let result = json!([{ "tag": "text", "text": result }]);
    json!({ "zh_cn": { "content": [paragraph(draft), result] } }).to_string()
}

fn paragraph(draft: &Draft) -> Vec<Value> {
    let element = |segment: &Segment| match mentioned_user(segment) {
        Some(user) => json!({ "tag": "at", "user_id": user }),
        None => json!({ "tag": "text", "text": readable([segment]) }),
    };
    draft.segments.iter().map(element).collect()
}

fn card_of(elements: &[Value]) -> String {
    // With `update_multi`, everyone in the chat sees an update of the card.
    let card = json!({
        "schema": "2.0",
        "config": { "update_multi": true },
        "body": { "elements": elements },
    });
    card.to_string()
}

/// Returns the element of a card that shows the draft's text.
fn text_element(draft: &Draft) -> Option<Value> {
    Some(if draft.is_literal {
        json!({ "tag": "div", "text": plain_text(&draft.text()) })
    } else {
        json!({ "tag": "markdown", "content": card_markdown(&draft.segments)? })
    })
}

fn plain_text(text: &str) -> Value {
    json!({ "tag": "plain_text", "content": text })
}

fn card_markdown(segments: &[Segment]) -> Option<String> {
    let piece = |segment: &Segment| match (segment, mentioned_user(segment)) {
        (_, Some(user)) => Some(format!(" <at id={user}></at> ")),
        (Segment::Text(text), _) => markdown::render(text),
        _ => Some(markdown::escape(&readable([segment]))),
    };
    segments.iter().map(piece).collect()
}

/// Returns the id that a segment mentions, if it is safe to put in a tag and does not mean everyone.
fn mentioned_user(segment: &Segment) -> Option<&str> {
    let Segment::Mention { user, .. } = segment else { return None };
    let id = user.as_str();
    let is_safe = id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    (is_safe && !id.eq_ignore_ascii_case("all")).then_some(id)
}
