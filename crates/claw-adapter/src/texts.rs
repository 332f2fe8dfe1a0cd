//! Reaches every text in a received message.

use claw_protocol::{Message, Segment};

/// Returns the texts of `message`, of its quote, and of the messages that are forwarded in either.
///
/// An adapter's `complete` can use it to put names in place of ids.
///
/// ```
/// use claw_adapter::protocol::{Message, Segment};
///
/// let mut message = Message::new("1", vec![Segment::text("see "), Segment::forwarded("Bo", "#7")]);
/// for text in claw_adapter::texts_mut(&mut message) {
///     *text = text.replace("#7", "#general");
/// }
/// assert_eq!(message.text(), "see [forwarded messages:\nBo: #general]");
/// ```
pub fn texts_mut(message: &mut Message) -> Vec<&mut String> {
    let quoted = message.quote.iter_mut().flat_map(|quote| &mut quote.segments);
    let mut texts = Vec::new();
    for segment in message.segments.iter_mut().chain(quoted) {
        match segment {
            Segment::Text(text) => texts.push(text),
            Segment::Forward { lines, .. } => {
                texts.extend(lines.iter_mut().map(|line| &mut line.text));
            }
            _ => {}
        }
    }
    texts
}
