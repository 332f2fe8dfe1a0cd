//! Posts a question.

use std::{fmt::Write as _, sync::Arc};

use claw_binding::{Ballot, Question};
use claw_protocol::{Choice, tool::ToolError};
use claw_store::{Audience, Batch, Grant, Inquiry, PartKey};

use super::Questions;
use crate::{
    config::Notice,
    context::TurnContext,
    outbound::{Speaker, sanitise},
    text::{quoted, random_code},
};

/// The most open questions in one chat.
const MAX_OPEN: usize = 20;

/// A question that the chat has room for, and that someone in it can answer.
pub(super) struct NewQuestion<'a> {
    turn: TurnContext<'a>,
    pub(super) question: Question,
    audience: Audience,
    /// What people type to name it.
    code: String,
}

impl Questions {
    /// Adds to `batch` a question of the agent's, and returns its code. The turn that gets the result has `grant`.
    pub(crate) async fn ask(
        &self,
        speaker: &Speaker<'_>,
        text: &str,
        question: Question,
        audience: Audience,
        grant: Grant,
        batch: &mut Batch,
    ) -> Result<String, ToolError> {
        let turn = speaker.turn();
        let new = self.prepare(turn, question, audience).await?;
        let written = sanitise(turn.setup, &new.with_choices(&sanitise(turn.setup, text)));
        let checked = speaker.check(&written).await.map_err(ToolError::new)?;

        let mut choices = new.question.choices().to_vec();
        if checked.as_str() != written {
            // A hook has changed the text. Buttons must not show what it took out, so they get numbers as labels.
            for (Choice { emoji, value, .. }, number) in choices.iter_mut().zip(1..) {
                if !checked.as_str().contains(emoji.as_str()) {
                    return Err(ToolError::new("a hook took an option out of the question"));
                }
                *value = format!("{number}");
            }
        }
        let part = speaker.ask(&checked, &new.footer(), choices, batch).map_err(ToolError::new)?;
        let inquiry = new.into_inquiry(part, grant);
        let code = inquiry.code.clone();
        batch.inquire(inquiry);
        Ok(code)
    }

    /// Checks that the turn's chat can take `question`. The error is for the model.
    pub(super) async fn prepare<'a>(
        &self,
        turn: TurnContext<'a>,
        question: Question,
        audience: Audience,
    ) -> Result<NewQuestion<'a>, ToolError> {
        let address = turn.address();
        let has_admin = match address.chat.is_private() {
            true => turn.is_from_admin(),
            false => !turn.account.policy.admins.is_empty(),
        };
        if audience == Audience::Admins && !has_admin {
            return Err(ToolError::new("only an admin may answer, and there is none in this chat"));
        }
        if self.open_in(address).await.map_err(ToolError::new)?.len() >= MAX_OPEN {
            return Err(ToolError::new(format!("this chat already has {MAX_OPEN} open questions")));
        }
        Ok(NewQuestion { turn, question, audience, code: random_code() })
    }
}

impl NewQuestion<'_> {
    /// Returns `text` followed by the numbered choices.
    pub(super) fn with_choices(&self, text: &str) -> String {
        let mut text = format!("{text}\n");
        for (choice, number) in self.question.choices().iter().zip(1..) {
            // Writing to a string cannot fail.
            _ = write!(text, "\n{number}. {} {}", choice.emoji, choice.value);
        }
        text
    }

    /// Returns the sentences that say how to answer, and who may.
    pub(super) fn footer(&self) -> String {
        let TurnContext { setup, account, job, .. } = self.turn;
        let chat = &job.event.address.chat;
        let how = setup.say(Notice::HowToAnswer {
            can_react: account.adapter.reactions(chat).is_some(),
            code: &self.code,
            seconds: self.question.time_to_live().as_secs(),
        });
        let who = match self.audience {
            Audience::Admins => setup.say(Notice::AdminsOnly),
            Audience::Asker if !chat.is_private() => {
                setup.say(Notice::OnlyFor(&sanitise(setup, &quoted(&job.event.sender.name, 80))))
            }
            _ => String::new(),
        };
        how + &who
    }

    /// Returns the question as it is stored, once `part` shows it.
    pub(super) fn into_inquiry(self, part: PartKey, grant: Grant) -> Inquiry {
        tracing::info!(question = self.code, "a question is bound");
        let agent = self.turn.agent.config.id.clone();
        let origin = Arc::clone(&self.turn.job.event);
        let mut inquiry = Inquiry::new(part, agent, origin, Ballot::new(self.question));
        inquiry.audience = self.audience;
        inquiry.code = self.code;
        inquiry.grant = grant;
        inquiry
    }
}
