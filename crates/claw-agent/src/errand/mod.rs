//! Turns that no message starts, for a program that lets an agent act by itself.
//!
//! The rest of the engine knows nothing of them but their [kind](crate::kind). This module runs one as a [`Driver`].

mod chats;
mod message;
mod remember;

use std::sync::Arc;

use async_trait::async_trait;
use claw_llm::Chain;
use claw_memory::Memory;
use claw_protocol::{AccountId, Address, AgentId, Chat, tool::Tool};
use claw_store::{Batch, Cause, Followup, Grant, Job, SessionKey};

pub use self::chats::ChatLine;
pub(crate) use self::chats::{recent_lines, was_addressed};
use crate::{
    config::{AccountConfig, Policy},
    direct::Direct,
    journal::{Journal, placeholder_event},
    kind::NO_CHAT_CHANNEL,
    setup::{Account, Agent},
    text::quoted,
    tools::{self, ToolContext},
    turn::Driver,
};

/// The most bytes in which an agent is told of its own day.
const MAX_DAY_BYTES: usize = 4000;

/// A turn that an agent takes by itself, in no chat, under the preset of its `world` scene.
///
/// It starts with an empty conversation, its last words go to no chat, and after a crash it is not taken up again.
#[async_trait]
#[doc(alias = "AutonomousTurn")]
pub trait Errand: Send + Sync {
    /// Returns text for the end of the system prompt.
    fn instructions(&self) -> &str;

    /// Returns the models to use.
    fn models(&self) -> &Chain;

    /// Returns tools that only errands have.
    fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// Returns the chats that `message` may write to.
    fn speak_to(&self) -> &[Address];

    /// Is asked before each message. An error is what the model is told in place of its being sent.
    async fn may_speak(&self, to: &Address, text: &str) -> Result<(), String>;

    /// Is asked before `remember` writes `text` in the notebook. An error is what the model is told in place of that.
    async fn may_remember(&self, _text: &str) -> Result<(), String> {
        Ok(())
    }

    /// Returns text that follows the turn's input. Unlike that input, they are not kept in its record.
    fn appendix(&self) -> &str {
        ""
    }

    /// Is asked after each round of tool calls whether the model is to be called again.
    async fn goes_on(&self) -> bool;

    /// Is told the model's last words.
    fn ends_with(&self, words: &str);

    /// Resolves when the turn is to stop.
    async fn stopped(&self);
}

/// Lets an [`Errand`] steer its turn.
pub(crate) struct ErrandDriver<'a>(pub(crate) &'a dyn Errand);

#[async_trait]
impl Driver for ErrandDriver<'_> {
    fn account(&self) -> Option<Arc<Account>> {
        let config = AccountConfig::new(address().account, Arc::new(Direct), Policy::default());
        Some(Arc::new(Account::new(config, Arc::default())))
    }

    fn models(&self) -> Option<&Chain> {
        Some(self.0.models())
    }

    fn instructions(&self) -> &str {
        self.0.instructions()
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.0.tools()
    }

    fn tool_variants<'a>(&'a self, context: &'a ToolContext<'a>) -> Vec<Box<dyn Tool + 'a>> {
        let remember = remember::Remember { tool: tools::Remember(context), errand: self.0 };
        vec![Box::new(message::Message::new(context, self.0)), Box::new(remember)]
    }

    fn appendix(&self) -> &str {
        self.0.appendix()
    }

    async fn goes_on(&self) -> bool {
        self.0.goes_on().await
    }

    fn ends_with(&self, words: &str) {
        self.0.ends_with(words);
    }

    async fn stopped(&self) {
        self.0.stopped().await;
    }
}

/// Returns the job of an errand in which `agent` is told `input`. It has a session of its own.
pub(crate) fn new_job(journal: &Journal, agent: &AgentId, input: String) -> Job {
    let id = journal.next_id();
    let now = journal.now();
    let mut job = Job::new(id, placeholder_event(agent, address(), id, now)).with_received_at(now);
    job.agent = Some(agent.clone());
    job.session = Some(SessionKey::new(agent, &address()).subagent(id));
    job.followup = Some(Followup::new(id, Cause::Beat, input, Grant::unlimited()));
    job
}

/// Adds to `batch` the memory `text` of something that `agent` did by itself.
pub(crate) fn remember(journal: &Journal, agent: &Agent, text: String, batch: &mut Batch) {
    let mut memory = Memory::new(journal.next_id().to_string(), text);
    memory.speaker = Some(agent.name().to_owned());
    memory.time = Some(journal.now());
    memory.conversation = Some(SessionKey::new(&agent.config.id, &address()).to_string());
    batch.remember(agent.write_scope(&address()), memory);
}

/// Returns the line in which an agent is told of its own day.
pub(crate) fn day_line(day: &str) -> String {
    format!("[your own day] {}\n", quoted(day, MAX_DAY_BYTES))
}

/// Returns the address that stands in for the chat of an errand. It is a group, and so shares the groups' memory.
fn address() -> Address {
    Address { account: AccountId::new(NO_CHAT_CHANNEL, "default"), chat: Chat::group("life") }
}
