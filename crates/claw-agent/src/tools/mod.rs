//! The tools of one turn: which it may use, and the built-in ones.
//!
//! A built-in tool implements the same [`Tool`] trait as anyone's. It is made anew for each turn, so that it can borrow
//! that turn's [`ToolContext`].

mod arguments;
mod ask;
mod chat_history;
mod cron;
mod delegate;
mod memory;
mod message;
mod react;
mod read_attachment;
mod read_skill;
mod rights;
mod search_knowledge;
mod spawn;
mod sticker;

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use claw_protocol::{
    tool::{Tool, ToolSpec},
    transcript::ToolCall,
};
use claw_store::Batch;

pub(crate) use self::{
    arguments::{parse, without_blanks},
    memory::Remember,
    message::{MAX_MESSAGES_PER_TURN, MessageArguments, names_chat},
    rights::Rights,
};
use crate::{
    attachments::Attachments,
    context::TurnContext,
    dispatch::Dispatch,
    knowledge::Indexer,
    memory::Memories,
    names::Names,
    outbound::{Outbound, Speaker},
    questions::Questions,
    sync::lock,
    workspace::Character,
};

/// The names of the tools that the engine brings itself. A program's own tool of the same name takes the place of one.
pub const BUILT_IN_TOOLS: &[&str] = &[
    "ask",
    "react",
    "message",
    "recall",
    "remember",
    "read_skill",
    "read_attachment",
    "chat_history",
    "search_knowledge",
    "sticker",
    "spawn",
    "cron",
    "delegate",
];

/// All that a built-in tool may use of the engine.
pub(crate) struct ToolContext<'a> {
    pub(crate) turn: TurnContext<'a>,
    pub(crate) rights: &'a Rights<'a>,
    pub(crate) character: &'a Character,
    pub(crate) speaker: &'a Speaker<'a>,
    pub(crate) dispatch: &'a dyn Dispatch,
    pub(crate) outbound: &'a Outbound,
    pub(crate) questions: &'a Questions,
    pub(crate) memories: &'a Memories,
    pub(crate) attachments: &'a Attachments,
    pub(crate) indexer: &'a Indexer,
    pub(crate) names: &'a Names,
    /// The changes of the call that has just ended. Calls that change anything run one at a time.
    pub(crate) effects: Mutex<Batch>,
    /// The id of each running call that has opened a picture, with the picture's path.
    pub(crate) pictures: Mutex<Vec<(String, String)>>,
    /// Whether a call has begun something whose result comes in a later turn, and this turn is to end.
    pub(crate) is_waiting: AtomicBool,
}

/// The tools that one turn can call. No other is offered or run.
pub(crate) struct Toolset<'a> {
    built_in: Vec<Box<dyn Tool + 'a>>,
    rights: &'a Rights<'a>,
}

impl ToolContext<'_> {
    /// Has `batch` committed together with the result of the call. A tool does this last, once it has succeeded.
    pub(crate) fn commit_with_result(&self, batch: Batch) {
        lock(&self.effects).append(batch);
    }

    /// Ends the turn with the result of the call. No other call is run, and the model is not asked again.
    pub(crate) fn end_turn_to_wait(&self) {
        self.is_waiting.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting.load(Ordering::Relaxed)
    }

    /// Has the model shown the picture at `path` with the result of `call`. It must have been opened.
    fn show_picture(&self, call: &ToolCall, path: String) {
        lock(&self.pictures).push((call.id.clone(), path));
    }

    pub(crate) fn take_pictures(&self, call_id: &str) -> Vec<String> {
        let mut pictures = lock(&self.pictures);
        pictures.extract_if(.., |(id, _)| id == call_id).map(|(_, path)| path).collect()
    }

    pub(crate) fn take_effects(&self) -> Batch {
        std::mem::take(&mut lock(&self.effects))
    }
}

impl<'a> Toolset<'a> {
    /// Returns the tools that the turn's rights allow. Each of `variants` replaces the built-in tool of its name.
    pub(crate) fn new(context: &'a ToolContext<'a>, variants: Vec<Box<dyn Tool + 'a>>) -> Self {
        let mut built_in = usable_built_ins(context);
        for variant in variants {
            let name = &variant.spec().name;
            if let Some(tool) = built_in.iter_mut().find(|tool| tool.spec().name == *name) {
                *tool = variant;
            }
        }
        built_in.retain(|tool| context.rights.has_built_in(&tool.spec().name));
        Self { built_in, rights: context.rights }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&(dyn Tool + 'a)> {
        self.all().find(|tool| tool.spec().name == name)
    }

    /// Returns what the model is told of each tool, in a stable order.
    pub(crate) fn specs(&self) -> Vec<&ToolSpec> {
        self.all().map(Tool::spec).collect()
    }

    fn all(&self) -> impl Iterator<Item = &(dyn Tool + 'a)> {
        let built_in = self.built_in.iter().map(|tool| &**tool);
        built_in.chain(self.rights.external.iter().map(|tool| &**tool as &(dyn Tool + 'a)))
    }
}

/// Returns the built-in tools that can work in the turn, in the order of [`BUILT_IN_TOOLS`].
fn usable_built_ins<'a>(context: &'a ToolContext<'a>) -> Vec<Box<dyn Tool + 'a>> {
    let turn = context.turn;
    let mut tools: Vec<Box<dyn Tool + 'a>> = vec![Box::new(ask::Ask(context))];
    if turn.account.adapter.reactions(&turn.address().chat).is_some() {
        tools.push(Box::new(react::React(context)));
    }
    tools.push(Box::new(message::Message(context)));
    tools.push(Box::new(memory::Recall(context)));
    tools.push(Box::new(Remember(context)));
    if !context.character.skills.is_empty() {
        tools.push(Box::new(read_skill::ReadSkill(context)));
    }
    tools.push(Box::new(read_attachment::ReadAttachment(context)));
    if turn.account.policy.context_messages > 0 {
        tools.push(Box::new(chat_history::ChatHistory(context)));
    }
    if !turn.agent.config.settings.knowledge.is_empty() {
        tools.push(Box::new(search_knowledge::SearchKnowledge(context)));
    }
    if !context.character.stickers.is_empty() {
        tools.push(Box::new(sticker::Sticker(context)));
    }
    tools.push(Box::new(spawn::Spawn(context)));
    tools.push(Box::new(cron::Cron(context)));
    if let Some(delegate) = delegate::Delegate::new(context) {
        tools.push(Box::new(delegate));
    }
    tools
}
