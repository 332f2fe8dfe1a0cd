//! Telegram's conventions for commands. See <https://core.telegram.org/bots/features#commands>.

use claw_protocol::{Message, Segment};

use crate::{entities, wire::BotUser};

/// The commands that count as meant for this bot when they are sent in a group without `@name`. Any other command may
/// belong to another bot in the group.
const OWN_COMMANDS: [&str; 7] = ["/start", "/help", "/new", "/stop", "/status", "/why", "/forget"];

/// Rewrites a message that consists of one command into the form that the gateway understands. `/start` becomes `/help`
/// or a note of its parameter, and a bare command in a group gains a mention of the bot.
pub(crate) fn adapt(message: &mut Message, me: &BotUser, is_private: bool) {
    let is_me = |id: &str| id.parse() == Ok(me.id);
    let (is_mentioned, text) = match message.segments.as_slice() {
        [Segment::Text(text)] => (false, text),
        [Segment::Mention { user, .. }, Segment::Text(text)] if is_me(user.as_str()) => {
            (true, text)
        }
        _ => return,
    };
    let mut words = text.split_whitespace();
    let Some(first_word) = words.next() else { return };
    let own_command = OWN_COMMANDS.into_iter().find(|own| own.eq_ignore_ascii_case(first_word));
    let Some(command) = own_command else { return };
    let argument = words.next();
    let takes_argument = matches!(command, "/start" | "/why");
    if words.next().is_some() || (argument.is_some() && !takes_argument) {
        return;
    }
    let quoted = message.quote.as_ref().and_then(|quote| quote.sender.as_ref());
    let quotes_other_bot = quoted.is_some_and(|sender| sender.is_bot && !is_me(sender.id.as_str()));
    let is_for_other_bot = message.mentions_other_bot || quotes_other_bot;
    if is_for_other_bot && !is_mentioned {
        return;
    }
    // The client sends `/start` on first contact, with the parameter of the link that led there, if there was one.
    if command == "/start" {
        let replacement = match argument {
            None => Segment::text("/help"),
            Some(parameter) => Segment::Other {
                kind: "start".into(),
                summary: format!(
                    "the sender opened this chat through a link with the parameter {parameter}"
                ),
            },
        };
        message.segments.pop();
        message.segments.push(replacement);
    }
    if !is_private && !is_mentioned {
        message.segments.insert(0, entities::mention_of(me));
    }
}
