//! Asks a model to propose changes to a scene, either to create a world or to settle an act in one.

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
const CREATE_INSTRUCTIONS: &str = "You lay out a small world for a character to live in. Call change_world once. Add about ten places \
and things that fit the description, move \"self\" to one of the places, and describe its mood. Write in the \
description's language.";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Proposal {
    /// What happened, in a sentence or two that begin with "I"
    pub(crate) outcome: String,
    #[serde(default)]
    pub(crate) changes: Vec<Change>,
}

/// Asks `models` to create the agent's world from its `persona/world.md`, and returns a list of what is in it.
///
/// It never overwrites a world, and a failure writes nothing. The default room that an agent starts in does not count
/// as a world.
///
/// # Errors
///
/// Fails if the agent has a world already, if its persona is not ready, if the proposal breaks the rules twice, or if
/// the model or the store fails.
pub async fn init(
    store: &dyn Store,
    agent: &AgentConfig,
    models: &Chain,
) -> Result<String, WorldError> {
    let require_default_scene = |state: &State| {
        if state.scene == Scene::default() { Ok(()) } else { Err(WorldError::Exists) }
    };
    require_default_scene(&stored::read(store, &agent.id).await?.value)?;
    let description = persona::description(&agent.workspace).await?;
    if description.is_empty() {
        return Err(WorldError::Persona(format!(
            "describe the world in {} first",
            agent.workspace.join("persona/world.md").display()
        )));
    }
    let mut proposal_request = ProposalRequest::new(CREATE_INSTRUCTIONS, description);
    let tool = tool();
    let scene = loop {
        let completion = models
            .complete(&proposal_request.request(&[&tool]), &mut |_| ())
            .await
            .map_err(AgentError::from)?;
        if let Some((_, scene)) = proposal_request.check(&completion, &Scene::empty())? {
            break scene;
        }
    };
    // The state is read again, because a beat may have changed it during the model call.
    let mut state = stored::read::<State>(store, &agent.id).await?;
    let mut batch = Batch::default();
    require_default_scene(&state.value)?;
    let list = scene.list(|_, _| true);
    state.value.scene = scene;
    state.write(&mut batch)?;
    store.commit(batch.into()).await?;
    Ok(list)
}

/// Returns the tool that the model calls with its [`Proposal`].
pub(crate) fn tool() -> ToolSpec {
    ToolSpec::of::<Proposal>(TOOL, "Change the world. All changes apply together, or none does.")
}

/// A request for a proposal. If the first proposal is invalid, the request is repeated once and names the faults.
pub(crate) struct ProposalRequest<'a> {
    instructions: &'a str,
    input: [Entry; 1],
    is_retry: bool,
}

impl<'a> ProposalRequest<'a> {
    pub(crate) fn new(instructions: &'a str, input: String) -> Self {
        Self { instructions, input: [Entry::user(input)], is_retry: false }
    }

    pub(crate) fn request<'r>(&'r self, tools: &'r [&'r ToolSpec]) -> Request<'r> {
        let mut request = Request::new(self.instructions, &self.input);
        request.tools = tools;
        request.max_tokens = 4096;
        request
    }

    /// Returns the proposal and the scene that it leads to, or `None` if the request is to be made again.
    pub(crate) fn check(
        &mut self,
        completion: &Completion,
        scene: &Scene,
    ) -> Result<Option<(Proposal, Scene)>, WorldError> {
        let call = completion.answer.calls.iter().find(|call| call.name == TOOL);
        let proposal = match call {
            Some(call) => {
                serde_json::from_str::<Proposal>(&call.arguments).map_err(|error| error.to_string())
            }
            None => Err(format!("{TOOL} was not called")),
        };
        let checked = proposal.and_then(|proposal| {
            let changed_scene = scene.after(&proposal.changes)?;
            Ok((proposal, changed_scene))
        });
        match checked {
            Ok(accepted) => Ok(Some(accepted)),
            Err(faults) if self.is_retry => Err(WorldError::Invalid(faults)),
            Err(faults) => {
                let tried = call.map_or("", |call| &call.arguments);
                let input = format!(
                    "{}\n\nYour first try was refused, and changed nothing: {faults}\n{tried}",
                    self.input[0].text()
                );
                self.input = [Entry::user(input)];
                self.is_retry = true;
                Ok(None)
            }
        }
    }
}
