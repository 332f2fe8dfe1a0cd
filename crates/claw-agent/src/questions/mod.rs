//! A question's life in the gateway. It is posted, delivered, and then answered or expired, and its result is told to the
//! agent in a new turn.

mod answer;
mod approval;
mod cards;
mod decision;
mod held;
mod post;
mod receipts;
mod stop;
mod typed;

use std::{sync::Arc, time::Duration};

use claw_store::{Id, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::cards::CardUpdate;
pub(crate) use self::{approval::Approval, post::Terms, typed::TypedAnswer};
use crate::{journal::Journal, names::Names, outbound::Outbound, setup::CurrentSetup};

/// For how long after its end a question is looked for when someone types an answer without quoting it.
pub(crate) const REMEMBERED: Duration = Duration::from_secs(600);

pub(crate) struct Questions {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) names: Arc<Names>,
}

/// What a timer of this module is for. This is stored, so its names must not change.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum QuestionTimer {
    /// The end of this question.
    Deadline(Id),
    /// Another look at this reaction, which waits for the receipt of a question.
    Held(Id),
    /// The same for a message that quotes something unknown.
    HeldMessage(Id),
    /// A try at showing the result on the message of a question that has ended.
    Card(Box<CardUpdate>),
}

impl QuestionTimer {
    fn key(&self) -> String {
        match self {
            Self::Deadline(id) => format!("deadline:{id}"),
            Self::Held(id) | Self::HeldMessage(id) => format!("held:{id}"),
            Self::Card(update) => format!("card:{}", update.question),
        }
    }

    fn at(&self, due: Timestamp) -> Timer {
        Timer { key: self.key(), due, data: serde_json::json!(self) }
    }
}

impl Questions {
    /// Does the work of a timer that is due.
    pub(crate) async fn fire(self: &Arc<Self>, timer: QuestionTimer) -> Result<(), StoreError> {
        match timer {
            QuestionTimer::Deadline(question) => self.expire(question).await,
            QuestionTimer::Held(id) | QuestionTimer::HeldMessage(id) => self.review_held(id).await,
            QuestionTimer::Card(update) => self.update_card(*update).await,
        }
    }
}
