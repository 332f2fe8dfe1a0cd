//! Answers in text, for chats without reactions.

use claw_protocol::{Message, Quote, Reaction, ThreadId, UserId, readable};
use claw_store::{Closure, Fate, Inquiry, Job, StoreError};

use super::{Questions, answer::MAX_TOLD};
use crate::{config::Notice, text::bare_words};

/// What a message is to the questions of its chat.
pub(crate) enum TypedAnswer {
    /// It answers this question, as this reaction would.
    Answer(Box<Inquiry>, Reaction),
    /// It is an answer, but does not say to which question. This notice asks the sender.
    Unclear(String),
    /// It quotes an unknown message, which may be a question whose receipt has yet to come.
    AwaitsReceipt,
}

/// One message, and the open and lately closed questions of its chat.
struct Reading<'a> {
    questions: &'a Questions,
    job: &'a Job,
    message: &'a Message,
    bot: Option<&'a UserId>,
    /// The message's text, without the mention of the bot.
    text: String,
    inquiries: Vec<&'a Inquiry>,
}

impl Questions {
    /// Returns `None` for an ordinary message. `recent` has the open and the lately closed questions, of any chat.
    pub(crate) async fn read_typed(
        &self,
        job: &Job,
        message: &Message,
        bot: Option<&UserId>,
        recent: &[Inquiry],
    ) -> Result<Option<TypedAnswer>, StoreError> {
        let Some(reading) = Reading::new(self, job, message, bot, recent) else { return Ok(None) };
        if let Some(answer) = reading.by_code() {
            return Ok(Some(answer));
        }
        if let Some(quote) = message.quote.as_ref().filter(|quote| !reading.is_thread_root(quote)) {
            return reading.by_quote(quote).await;
        }
        let is_addressed =
            job.event.address.chat.is_private() || message.mentions().next().is_some();
        if is_addressed { reading.by_elimination().await } else { Ok(None) }
    }

    /// Returns the notice that asks which question `message` answers, if it fits any that is open.
    pub(super) fn ask_which(
        &self,
        job: &Job,
        message: &Message,
        bot: Option<&UserId>,
        recent: &[Inquiry],
    ) -> Option<String> {
        let reading = Reading::new(self, job, message, bot, recent)?;
        let mut open = reading.fitting();
        open.retain(|inquiry| inquiry.closed.is_none());
        (!open.is_empty()).then(|| reading.which_of(&open))
    }
}

impl<'a> Reading<'a> {
    /// Returns `None` if the message cannot be an answer.
    fn new(
        questions: &'a Questions,
        job: &'a Job,
        message: &'a Message,
        bot: Option<&'a UserId>,
        recent: &'a [Inquiry],
    ) -> Option<Self> {
        let is_here = |inquiry: &&Inquiry| {
            questions.setup.get().is_same_conversation(&inquiry.origin, &job.event)
        };
        let inquiries: Vec<_> = recent.iter().filter(is_here).collect();
        if inquiries.is_empty() && message.quote.is_none() {
            return None;
        }
        let text = bare_words(message, |user| Some(user) == bot)?;
        Some(Self { questions, job, message, bot, text, inquiries })
    }

    /// Reads an answer that names its question, such as `k3ab 1`.
    fn by_code(&self) -> Option<TypedAnswer> {
        let mut inquiries = self.inquiries.iter();
        inquiries.find_map(|inquiry| self.answer(inquiry, without_code(&self.text, &inquiry.code)?))
    }

    /// On some platforms every message in a thread quotes its root. That is no sign that the root is meant.
    fn is_thread_root(&self, quote: &Quote) -> bool {
        let root = self.job.event.address.chat.thread.as_ref().map(ThreadId::as_str);
        let has_open = self.inquiries.iter().any(|inquiry| inquiry.closed.is_none());
        has_open && root == Some(quote.id.as_str())
    }

    async fn by_quote(&self, quote: &Quote) -> Result<Option<TypedAnswer>, StoreError> {
        let journal = &self.questions.journal;
        // These are read first, so that a receipt which is stored between the two reads is found by the second.
        let without_receipt = self.without_receipt().await?;
        let quoted = self.job.event.address.message(quote.id.clone());
        if let Some(part) = journal.read(|store| store.sent(&quoted)).await? {
            let inquiry = journal.read(|store| store.inquiry(part.key.id)).await?;
            return Ok(inquiry.and_then(|inquiry| self.answer(&inquiry, &self.text)));
        }

        let words = readable(&quote.segments);
        let author = quote.sender.as_ref().map(|sender| &sender.id);
        let shows = |inquiry: &Inquiry| words.contains(&format!("{} 1", inquiry.code));
        let is_from_bot = author.is_some() && author == self.bot;
        for inquiry in self.inquiries.iter().filter(|inquiry| shows(inquiry)) {
            // Anyone can write a question's code, and a model can put it in another call's arguments. So words name an
            // approval only if they are its whole prompt, and the platform says that the bot wrote them.
            if inquiry.call.is_none() || (is_from_bot && self.is_prompt_of(inquiry, &words).await?)
            {
                return Ok(self.answer(inquiry, &self.text));
            }
        }

        if author.is_some() && !is_from_bot {
            return Ok(None);
        }
        let mut unconfirmed = Vec::new();
        for (inquiry, fate) in without_receipt {
            match fate {
                _ if !words.is_empty() && !shows(inquiry) => {}
                Fate::Sending => return Ok(Some(TypedAnswer::AwaitsReceipt)),
                _ => unconfirmed.push(inquiry),
            }
        }
        Ok((!unconfirmed.is_empty()).then(|| TypedAnswer::Unclear(self.which_of(&unconfirmed))))
    }

    /// Reads an answer that neither names nor quotes its question.
    async fn by_elimination(&self) -> Result<Option<TypedAnswer>, StoreError> {
        let mut shown = Vec::new();
        for inquiry in self.fitting() {
            // The receipt may still be on its way.
            let has_receipt = inquiry.ballot.deadline().is_some();
            if has_receipt || self.fate(inquiry).await?.is_some_and(|fate| fate != Fate::Queued) {
                shown.push(inquiry);
            }
        }
        let open: Vec<_> =
            shown.iter().copied().filter(|inquiry| inquiry.closed.is_none()).collect();
        Ok(match open[..] {
            [] => shown.last().and_then(|expired| self.answer(expired, &self.text)),
            // An approval must be named, except on the operator's own line, where nobody else's can come between.
            [only]
                if only.call.is_none()
                    || self.questions.setup.get().is_direct(&self.job.event.address) =>
            {
                self.answer(only, &self.text)
            }
            _ => Some(TypedAnswer::Unclear(self.which_of(&open))),
        })
    }

    /// Returns the open questions that the text fits, and that may be in the chat under an id which is not known.
    async fn without_receipt(&self) -> Result<Vec<(&'a Inquiry, Fate)>, StoreError> {
        let mut found = Vec::new();
        for inquiry in self.fitting() {
            if inquiry.closed.is_none()
                && let Some(fate @ (Fate::Sending | Fate::Unconfirmed { .. })) =
                    self.fate(inquiry).await?
            {
                found.push((inquiry, fate));
            }
        }
        Ok(found)
    }

    /// Returns whether `words` are all that the message of `inquiry` says. Platforms may change white space.
    async fn is_prompt_of(&self, inquiry: &Inquiry, words: &str) -> Result<bool, StoreError> {
        let part = self.questions.journal.read(|store| store.part(inquiry.part)).await?;
        Ok(part
            .is_some_and(|part| part.draft.text().split_whitespace().eq(words.split_whitespace())))
    }

    async fn fate(&self, inquiry: &Inquiry) -> Result<Option<Fate>, StoreError> {
        let part = self.questions.journal.read(|store| store.part(inquiry.part)).await?;
        Ok(part.map(|part| part.fate))
    }

    /// Returns the questions that the text could answer.
    fn fitting(&self) -> Vec<&'a Inquiry> {
        let mut fitting = self.inquiries.clone();
        fitting.retain(|inquiry| self.answer(inquiry, &self.text).is_some());
        fitting
    }

    /// Returns `text` as an answer to `inquiry`, if it is one of its choices and the answer can still have an effect.
    fn answer(&self, inquiry: &Inquiry, text: &str) -> Option<TypedAnswer> {
        let choice = inquiry.ballot.question().typed(text)?;
        let has_effect = match inquiry.closed {
            None => true,
            // The effect is that the sender is told, once, that it has expired.
            Some((_, Closure::Expired)) => {
                !inquiry.told.contains(&self.job.event.sender.id) && inquiry.told.len() < MAX_TOLD
            }
            Some(_) => false,
        };
        (has_effect && self.questions.may_answer(self.job, inquiry)).then(|| {
            let reaction = Reaction::new(self.message.id.clone(), choice.emoji.clone());
            TypedAnswer::Answer(inquiry.clone().into(), reaction)
        })
    }

    /// Returns the notice that shows how to give this answer to each of `inquiries`.
    fn which_of(&self, inquiries: &[&Inquiry]) -> String {
        let way = |inquiry: &&Inquiry| format!("\"{} {}\"", inquiry.code, self.text.trim());
        let ways: Vec<_> = inquiries.iter().map(way).collect();
        self.questions.setup.say(Notice::WhichQuestion(&ways))
    }
}

/// Returns the rest of a text that starts or ends with `code`.
fn without_code<'a>(text: &'a str, code: &str) -> Option<&'a str> {
    let text = text.trim();
    let first = text.split_once(char::is_whitespace);
    let last = text.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest));
    let mut ends = first.into_iter().chain(last);
    ends.find(|(word, _)| word.eq_ignore_ascii_case(code)).map(|(_, rest)| rest)
}
