//! Matches an id from the config against a chat or a sender. The id may be bare, or written as `claw why` shows a chat.

use claw_protocol::{Address, ChatId, UserId};

/// Returns whether `written` is the chat's id, `group:ID`, `group:ID#THREAD` or a whole address that covers it.
pub(crate) fn names_chat(written: &ChatId, address: &Address) -> bool {
    let chat = &address.chat;
    if *written == chat.id {
        return true;
    }
    let kind = if chat.is_private() { "private:" } else { "group:" };
    let Some(rest) = without_account(written.as_str(), address).strip_prefix(kind) else {
        return false;
    };
    let id = match rest.split_once('#') {
        Some((id, thread)) if chat.thread.as_ref().is_some_and(|own| own.as_str() == thread) => id,
        Some(_) => return false,
        None => rest,
    };
    // In the written form of a chat, any `#` or `%` in its id is escaped.
    if id.contains('%') {
        return id.replace("%23", "#").replace("%25", "%") == chat.id.as_str();
    }
    id == chat.id.as_str()
}

/// Returns whether `written` is the sender's id, `private:ID`, or that with the account of `address` before it.
pub(crate) fn names_sender(written: &UserId, address: &Address, sender: &UserId) -> bool {
    written == sender
        || without_account(written.as_str(), address).strip_prefix("private:")
            == Some(sender.as_str())
}

/// Removes the prefix `channel:account:` from `written`, if it names the account of the address.
fn without_account<'a>(written: &'a str, Address { account, .. }: &Address) -> &'a str {
    let strip = || {
        let after_channel = written.strip_prefix(account.channel())?.strip_prefix(':')?;
        after_channel.strip_prefix(account.name())?.strip_prefix(':')
    };
    strip().unwrap_or(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_chat_matches_no_more_than_it_says() {
        for (written, address, expected) in [
            ("1", "qq:lead:group:1", true),
            ("1", "qq:lead:private:1", true),
            ("group:1", "qq:lead:group:1", true),
            ("group:1", "qq:lead:group:1#7", true),
            ("group:1", "qq:lead:group:12", false),
            ("group:1", "qq:lead:private:1", false),
            ("group:1#7", "qq:lead:group:1#7", true),
            ("group:1#7", "qq:lead:group:1#8", false),
            ("group:1#7", "qq:lead:group:1", false),
            ("qq:lead:private:1", "qq:lead:private:1", true),
            ("qq:lead:group:1", "qq:front:group:1", false),
            ("qq:lead:group:1", "slack:lead:group:1", false),
            ("group:a%23b", "qq:lead:group:a%23b", true),
            ("a#b", "qq:lead:group:a%23b", true),
        ] {
            let found = names_chat(&written.into(), &address.parse().unwrap());
            assert_eq!(found, expected, "{written} for {address}");
        }
    }

    #[test]
    fn a_person_may_be_written_as_their_private_chat() {
        let address = "qq:lead:group:1".parse().unwrap();
        for (written, expected) in [
            ("mei", true),
            ("private:mei", true),
            ("qq:lead:private:mei", true),
            ("qq:front:private:mei", false),
            ("group:mei", false),
        ] {
            let found = names_sender(&written.into(), &address, &"mei".into());
            assert_eq!(found, expected, "{written}");
        }
    }
}
