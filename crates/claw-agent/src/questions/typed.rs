//! Answers in text, for chats without reactions.

use claw_protocol::{Message, Reaction, ThreadId, UserId, readable};
use claw_store::{Closure, Fate, Inquiry, Job, StoreError};

use super::answer::{MAX_TOLD, may_answer};
use crate::{core::Core, notice::Notice, text::bare_words};

/// What a message is to the questions of its chat.
pub(crate) enum Typed {
    /// It answers this one, as this reaction would.
    Answer(Box<Inquiry>, Reaction),
    /// It is an answer, but it does not say to what. This asks the sender to.
    Unclear(String),
}

/// Returns `None` for an ordinary message. `recent` has the open and the lately closed questions, of any chat.
pub(crate) async fn which(
    core: &Core,
    job: &Job,
    message: &Message,
    bot: Option<&UserId>,
    recent: &[Inquiry],
) -> Result<Option<Typed>, StoreError> {
    let address = &job.event.address;
    let here: Vec<_> = recent.iter().filter(|inquiry| inquiry.origin.address == *address).collect();
    let Some(text) = (!here.is_empty() || message.quote.is_some())
        .then(|| bare_words(message, |user| Some(user) == bot))
        .flatten()
    else {
        return Ok(None);
    };
    let answer = |inquiry: &Inquiry, text: &str| {
        let choice =
            inquiry.ballot.question().typed(text).filter(|_| may_answer(core, job, inquiry))?;
        let is_spent = inquiry.closed.is_some_and(|(_, how)| {
            how != Closure::Expired
                || inquiry.told.contains(&job.event.sender.id)
                || inquiry.told.len() >= MAX_TOLD
        });
        (!is_spent).then(|| {
            Typed::Answer(
                inquiry.clone().into(),
                Reaction::new(message.id.clone(), choice.emoji.clone()),
            )
        })
    };
    if let Some(named) =
        here.iter().find_map(|inquiry| answer(inquiry, without_code(&text, &inquiry.code)?))
    {
        return Ok(Some(named));
    }
    // On some platforms all of a thread quotes its root, which is then no sign that the root is meant.
    let root = address.chat.thread.as_ref().map(ThreadId::as_str);
    let has_open = here.iter().any(|inquiry| inquiry.closed.is_none());
    if let Some(quote) = &message.quote
        && !(has_open && root == Some(quote.id.as_str()))
    {
        let quoted = address.message(quote.id.clone());
        let Some(part) = core.retrying(|store| store.sent(&quoted)).await? else {
            // Some platforms give only the quoted words. Anyone can write those, so they do not name an approval.
            let words = readable(&quote.segments);
            let shows = |inquiry: &&&Inquiry| {
                inquiry.call.is_none() && words.contains(&format!("{} 1", inquiry.code))
            };
            return Ok(here.iter().find(shows).and_then(|inquiry| answer(inquiry, &text)));
        };
        return Ok(core
            .retrying(|store| store.inquiry(part.key.id))
            .await?
            .and_then(|inquiry| answer(&inquiry, &text)));
    }
    if !address.chat.is_private() && message.mentions().next().is_none() {
        return Ok(None);
    }
    let mut fitting = Vec::new();
    for inquiry in here {
        if answer(inquiry, &text).is_some() && is_shown(core, inquiry).await? {
            fitting.push(inquiry);
        }
    }
    let open: Vec<_> = fitting.iter().filter(|inquiry| inquiry.closed.is_none()).collect();
    Ok(match open[..] {
        [] => fitting.last().and_then(|expired| answer(expired, &text)),
        [only] if only.call.is_none() => answer(only, &text),
        _ => {
            let ways: Vec<_> = open
                .iter()
                .map(|inquiry| format!("\"{} {}\"", inquiry.code, text.trim()))
                .collect();
            Some(Typed::Unclear(core.say(Notice::WhichQuestion(&ways))))
        }
    })
}

/// Returns the rest of a text that starts or ends with `code`.
fn without_code<'a>(text: &'a str, code: &str) -> Option<&'a str> {
    let text = text.trim();
    let first = text.split_once(char::is_whitespace);
    let last = text.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest));
    first
        .into_iter()
        .chain(last)
        .find(|(word, _)| word.eq_ignore_ascii_case(code))
        .map(|(_, rest)| rest)
}

/// Returns whether the chat can have seen the question, whose receipt may still be on its way.
async fn is_shown(core: &Core, inquiry: &Inquiry) -> Result<bool, StoreError> {
    Ok(inquiry.ballot.deadline().is_some()
        || core
            .retrying(|store| store.part(inquiry.part))
            .await?
            .is_some_and(|part| part.fate != Fate::Queued))
}
