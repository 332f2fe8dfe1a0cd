//! Has a model propose a transaction: to draw a world, or to settle an act in one.

use claw_agent::{AgentConfig, AgentError};
use claw_llm::{Chain, Completion, Request};
use claw_protocol::{tool::ToolSpec, transcript::Entry};
use claw_store::{Batch, Store};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    WorldError, persona,
    scene::{Change, Scene},
    state::State,
    stored,
};

const TOOL: &str = "change_world";
const DRAW: &str = "You lay out a small world for a character to live in. Call change_world once. Add about ten places \
and things that fit the description, move \"self\" to one of the places, and describe its mood. Write in the \
description's language.";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Proposal {
    /// What happened, in a sentence or two that begin with "I"
    pub(crate) outcome: String,
    #[serde(default)]
    pub(crate) changes: Vec<Change>,
}

/// Has `models` draw the agent's world from its `persona/world.md`, and returns a list of what is in it.
///
/// It never overwrites a world, and a failure writes nothing. The plain room that an agent starts in is no world yet.
pub async fn init(
    store: &dyn Store,
    agent: &AgentConfig,
    models: &Chain,
) -> Result<String, WorldError> {
    let is_plain = |state: &State| {
        if state.scene == Scene::default() { Ok(()) } else { Err(WorldError::Exists) }
    };
    is_plain(&stored::read(store, &agent.id).await?.value)?;
    let description = persona::world(&agent.workspace).await?;
    if description.is_empty() {
        return Err(WorldError::Persona(format!(
            "describe the world in {} first",
            agent.workspace.join("persona/world.md").display()
        )));
    }
    let (mut asking, tool) = (Asking::new(DRAW, description), tool());
    let scene = loop {
        let completion = models
            .complete(&asking.request(&[&tool]), &mut |_| ())
            .await
            .map_err(AgentError::from)?;
        if let Some((_, scene)) = asking.judge(&completion, &Scene::void())? {
            break scene;
        }
    };
    // Read again, since the agent may have lived on meanwhile.
    let (mut state, mut batch) = (stored::read::<State>(store, &agent.id).await?, Batch::default());
    is_plain(&state.value)?;
    let list = scene.list(|_, _| true);
    state.value.scene = scene;
    state.write(&mut batch)?;
    store.commit(batch.into()).await?;
    Ok(list)
}

pub(crate) fn tool() -> ToolSpec {
    ToolSpec::of::<Proposal>(TOOL, "Change the world. All changes apply together, or none does.")
}

/// A request for a proposal, which is made a second time with what was wrong with the first.
pub(crate) struct Asking<'a> {
    instructions: &'a str,
    input: [Entry; 1],
    is_retry: bool,
}

impl<'a> Asking<'a> {
    pub(crate) fn new(instructions: &'a str, input: String) -> Self {
        Self { instructions, input: [Entry::user(input)], is_retry: false }
    }

    pub(crate) fn request<'r>(&'r self, tools: &'r [&'r ToolSpec]) -> Request<'r> {
        let mut request = Request::new(self.instructions, &self.input);
        (request.tools, request.max_tokens) = (tools, 4096);
        request
    }

    /// Returns the proposal and the scene that it leads to, or `None` if the request is to be made again.
    pub(crate) fn judge(
        &mut self,
        completion: &Completion,
        scene: &Scene,
    ) -> Result<Option<(Proposal, Scene)>, WorldError> {
        let call = completion.answer.calls.iter().find(|call| call.name == TOOL);
        let proposal = call.ok_or(format!("{TOOL} was not called")).and_then(|call| {
            serde_json::from_str(&call.arguments).map_err(|error| error.to_string())
        });
        match proposal
            .and_then(|proposal: Proposal| Ok((scene.after(&proposal.changes)?, proposal)))
        {
            Ok((scene, proposal)) => Ok(Some((proposal, scene))),
            Err(faults) if self.is_retry => Err(WorldError::Invalid(faults)),
            Err(faults) => {
                let tried = call.map_or("", |call| &call.arguments);
                let input = format!(
                    "{}\n\nYour first try was refused, and changed nothing: {faults}\n{tried}",
                    self.input[0].text()
                );
                (self.input, self.is_retry) = ([Entry::user(input)], true);
                Ok(None)
            }
        }
    }
}
