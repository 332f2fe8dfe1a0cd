//! Telegram's conventions for commands. See <https://core.telegram.org/bots/features#commands>.

use claw_protocol::{Message, Segment};

use crate::{entities, wire::Me};

/// The commands that are taken as meant for the bot when a group sends them without `@name`. Any other may belong
/// to another bot in the group.
const OWN: [&str; 7] = ["/start", "/help", "/new", "/stop", "/status", "/why", "/forget"];

/// Rewrites a message that is nothing but a command into what the gateway understands.
pub(crate) fn adapt(message: &mut Message, me: &Me, is_private: bool) {
    let is_me = |id: &str| id.parse() == Ok(me.id);
    let (is_mentioned, text) = match message.segments.as_slice() {
        [Segment::Text(text)] => (false, text),
        [Segment::Mention { user, .. }, Segment::Text(text)] if is_me(user.as_str()) => {
            (true, text)
        }
        _ => return,
    };
    let mut words = text.split_whitespace();
    let Some(command) =
        words.next().and_then(|word| OWN.into_iter().find(|it| it.eq_ignore_ascii_case(word)))
    else {
        return;
    };
    let argument = words.next();
    let takes_argument = matches!(command, "/start" | "/why");
    if words.next().is_some() || (argument.is_some() && !takes_argument) {
        return;
    }
    let quoted = message.quote.as_ref().and_then(|quote| quote.sender.as_ref());
    let is_for_other_bot =
        message.mentions_other_bot || quoted.is_some_and(|it| it.is_bot && !is_me(it.id.as_str()));
    if is_for_other_bot && !is_mentioned {
        return;
    }
    // The client sends `/start` on first contact, with the parameter of the link that led there, if there was one.
    if command == "/start" {
        let meaning = match argument {
            None => Segment::text("/help"),
            Some(parameter) => Segment::Other {
                kind: "start".into(),
                summary: format!(
                    "the sender opened this chat through a link with the parameter {parameter}"
                ),
            },
        };
        message.segments.pop();
        message.segments.push(meaning);
    }
    if !is_private && !is_mentioned {
        message.segments.insert(0, entities::mention_of(me));
    }
}
