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
    task,
    text::{quoted, random_code},
};

/// The most open questions in one chat.
const MAX_OPEN: usize = 20;

/// Who may answer an agent's question, and what the agent gets of it.
pub(crate) struct Terms {
    pub(crate) audience: Audience,
    /// Whether the result of a poll says who voted for what.
    pub(crate) names_voters: bool,
    /// The limits on the turn that gets the result.
    pub(crate) grant: Grant,
}

/// A question that the chat has room for, and that someone in it can answer.
pub(super) struct NewQuestion<'a> {
    turn: TurnContext<'a>,
    pub(super) question: Question,
    audience: Audience,
    /// The name of the one member of a group who may answer, if only one may.
    asker: String,
    /// What people type to name it.
    code: String,
}

impl Questions {
    /// Adds to `batch` a question of the agent's, and returns its code.
    pub(crate) async fn ask(
        &self,
        speaker: &Speaker<'_>,
        text: &str,
        question: Question,
        Terms { audience, names_voters, grant }: Terms,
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
        let mut footer = new.footer();
        if names_voters {
            footer += &turn.setup.say(Notice::VotersAreNamed);
        }
        let part = speaker.ask(&checked, &footer, choices, batch).map_err(ToolError::new)?;
        let inquiry = new.into_inquiry(part, grant).with_names_voters(names_voters);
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
            // A webhook's turn has no person's rights, but the chat may still be an admin's.
            true => {
                turn.is_from_admin()
                    || turn.account.policy.is_admin(&address.chat.id.as_str().into())
            }
            false => !turn.account.policy.admins.is_empty(),
        };
        if audience == Audience::Admins && !has_admin {
            return Err(ToolError::new("only an admin may answer, and there is none in this chat"));
        }
        if self.open_in(address).await.map_err(ToolError::new)?.len() >= MAX_OPEN {
            return Err(ToolError::new(format!("this chat already has {MAX_OPEN} open questions")));
        }
        let mut asker = String::new();
        if audience == Audience::Asker && !address.chat.is_private() {
            asker = self.names.shown(turn.account, &address.chat, &turn.job.event.sender).await;
        }
        Ok(NewQuestion { turn, question, audience, asker, code: random_code() })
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
                setup.say(Notice::OnlyFor(&sanitise(setup, &quoted(&self.asker, 80))))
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
        inquiry.task = task::of(self.turn.job);
        inquiry.worker = self.turn.session.task().map(|_| self.turn.session.clone());
        inquiry
    }
}
