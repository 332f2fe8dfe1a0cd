//! An engine for a program that has no chat platform and wants to talk to its agent itself.

use std::{sync::Arc, time::Duration};

use claw_protocol::{AccountId, Address, Chat, Event, Message, Segment, Sender, adapter::Refused};
use claw_store::{Action, Explanation, Outcome, Store, StoreError};

use super::Engine;
use crate::{
    config::{AccountConfig, EngineConfig, FloodLimits, Policy},
    direct::Direct,
};

const CHANNEL: &str = "direct";
/// The account on which the program speaks for itself.
const OWN_ACCOUNT: &str = "default";
/// The account on which it speaks for others. It has no admins, so no sender's id can gain the program's rights.
const MEMBERS_ACCOUNT: &str = "members";
const PROGRAM: &str = "program";

/// Private chats with an agent, for a program that has no chat platform. Its messages go the same way as any other chat's.
///
/// The program speaks as an admin with [`ask`](Self::ask), or as anyone else with [`ask_as`](Self::ask_as). Each call
/// waits until the whole engine is idle, so a server with many users at once should have an adapter instead.
///
/// ```
/// use std::sync::Arc;
///
/// use claw_agent::{AgentConfig, AgentSettings, Conversation, EngineConfig, store::SqlStore};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let models = claw_testkit::ScriptedModel::default();
/// # models.script(|_| "Hello!");
/// # let workspace = std::env::temp_dir().join("claw-conversation-example");
/// let agent = AgentConfig::new("main", workspace, AgentSettings::default().with_model("mine/model"));
/// let config = EngineConfig::new(Arc::new(models), agent);
/// let conversation = Conversation::start(Arc::new(SqlStore::in_memory()?), config).await?;
/// assert_eq!(conversation.ask("Hi").await?, "Hello!");
/// # Ok(()) }
/// ```
pub struct Conversation {
    engine: Engine,
}

/// Why a [`Conversation`] has no reply to return.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The message was handled, but not answered: the turn failed, a hook stopped it, or the model chose silence.
    ///
    /// The error's text is for the operator, and may quote a provider's error.
    #[error("the agent did not reply: {}", describe(explanation))]
    #[non_exhaustive]
    NoReply {
        /// The outcome and the steps, as `claw why` shows them.
        explanation: Box<Explanation>,
    },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Conversation {
    /// Starts an engine on `store`, with the accounts `direct:default` and `direct:members` added to `config`.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn start(
        store: Arc<dyn Store>,
        mut config: EngineConfig,
    ) -> Result<Self, StoreError> {
        let limits = FloodLimits { messages_per_minute: 0, sends_per_second: 0.0 };
        let mut members = Policy { limits, ..Policy::default() };
        members.reply.max_chars = usize::MAX;
        members.reply.gap_ms = 0;
        let own = members.clone().with_admins([PROGRAM]);
        for (name, policy) in [(OWN_ACCOUNT, own), (MEMBERS_ACCOUNT, members)] {
            let id = AccountId::new(CHANNEL, name);
            config
                .accounts
                .push(AccountConfig::new(id, Arc::new(Direct), policy).with_is_direct(true));
        }
        Ok(Self { engine: Engine::builder(store).start(config).await? })
    }

    /// Says `text` as an admin, and returns the text of the reply.
    ///
    /// That is all that the agent sent to the chat because of it, with an empty line between two messages.
    ///
    /// # Errors
    ///
    /// Fails with [`AskError::NoReply`] if the turn ends without a reply, and with [`AskError::Store`] if the store fails.
    pub async fn ask(&self, text: &str) -> Result<String, AskError> {
        self.reply(self.say(text).await?).await
    }

    /// Like [`ask`](Self::ask), but speaks as `sender`, who has a private chat of their own and is no admin.
    ///
    /// Their rights are those of the agent's [`private`](crate::Scenes::private) scene.
    ///
    /// # Errors
    ///
    /// Fails as [`ask`](Self::ask) does.
    pub async fn ask_as(&self, sender: Sender, text: &str) -> Result<String, AskError> {
        self.reply(self.say_as(sender, text).await?).await
    }

    /// Says `text` as an admin, waits until the engine is idle, and returns what came of it, step by step.
    ///
    /// # Errors
    ///
    /// Fails only if the store does. A turn that fails is an explanation with that outcome.
    pub async fn say(&self, text: &str) -> Result<Explanation, StoreError> {
        self.submit(OWN_ACCOUNT, Sender::new(PROGRAM, ""), text).await
    }

    /// Like [`say`](Self::say), but speaks as `sender`, as [`ask_as`](Self::ask_as) does.
    ///
    /// # Errors
    ///
    /// Fails as [`say`](Self::say) does.
    pub async fn say_as(&self, sender: Sender, text: &str) -> Result<Explanation, StoreError> {
        self.submit(MEMBERS_ACCOUNT, sender, text).await
    }

    /// Stops as [`Engine::shutdown`] does.
    pub async fn shutdown(self, grace: Duration) {
        self.engine.shutdown(grace).await;
    }

    async fn submit(
        &self,
        account: &str,
        sender: Sender,
        text: &str,
    ) -> Result<Explanation, StoreError> {
        let parts = &self.engine.parts;
        // The suffix keeps the message's id from being read as a request id.
        let id = format!("{}m", parts.journal.next_id());
        let message = Message::new(id.as_str(), vec![Segment::text(text)]);
        let account = AccountId::new(CHANNEL, account);
        let address = Address { account, chat: Chat::private(sender.id.as_str()) };
        let event = Event::new(address, sender, parts.journal.now(), message);
        let unavailable = |refused: Refused| StoreError::Unavailable(refused.to_string());
        let stored = parts.door.submit(event, None).map_err(unavailable)?;
        stored.await.map_err(unavailable)?;
        self.engine.drain().await;
        let explained = claw_store::explain(&*parts.journal.store, &id).await?.pop();
        explained.ok_or_else(|| StoreError::Unreadable("the message is not in the journal".into()))
    }

    /// Returns what was sent to the message's chat, by its own turn and by those that followed from it.
    async fn reply(&self, explanation: Explanation) -> Result<String, AskError> {
        let mut parts = Vec::new();
        for turn in [&explanation].into_iter().chain(&explanation.related) {
            let record = self.engine.parts.journal.store.record(turn.request_id).await?;
            parts.extend(record.into_iter().flat_map(|record| record.parts));
        }
        parts.retain(|part| {
            part.address.account == explanation.account && part.address.chat == explanation.chat
        });
        // The parts of a failed turn are the engine's notice, which must not pass for the agent's words.
        let went_well = matches!(explanation.verdict.outcome, Outcome::Replied | Outcome::Silent);
        if !went_well || parts.is_empty() {
            return Err(AskError::NoReply { explanation: explanation.into() });
        }
        parts.sort_by_key(|part| part.key.id);
        let texts: Vec<_> = parts.iter().map(|part| part.draft.text()).collect();
        Ok(texts.join("\n\n"))
    }
}

/// Returns the outcome, followed by the last note, which is where a failed turn gives its cause.
fn describe(explanation: &Explanation) -> String {
    let cause = explanation.steps.iter().rev().find_map(|step| match &step.action {
        Action::Note { text } => Some(format!(": {text}")),
        _ => None,
    });
    format!("{}{}", explanation.verdict, cause.unwrap_or_default())
}
