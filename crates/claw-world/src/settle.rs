//! Settles an act that is due: a separate model call decides how it went, given the current state of the world.

use claw_llm::Chain;

use crate::{
    WorldError,
    beat::BeatContext,
    proposal::{self, ProposalRequest},
    state::{Act, State, one_line},
};

const SETTLE_INSTRUCTIONS: &str = "You keep a small world consistent. Its character has finished something that it set out to do. \
Decide plausibly how that went, given the world as it is, and call change_world once with the outcome and the few \
changes that follow from it, which may be none. Write in the action's language.";

/// Settles `act`, and commits the result together with the act's removal.
///
/// If the model cannot be reached, the act stays for a later beat. If the model proposes nothing valid, the act ends
/// with no effect.
pub(crate) async fn settle(
    context: &BeatContext,
    models: &Chain,
    description: &str,
    state: &State,
    act: &Act,
) -> Result<(), WorldError> {
    let world = &context.world;
    let input = format!(
        "{description}\n\n# The world now\n{}\n# What \"self\" did\n{}",
        state.scene.list(|_, _| true),
        act.action
    );
    let mut proposal_request = ProposalRequest::new(SETTLE_INSTRUCTIONS, input);
    let tool = proposal::tool();
    let proposal = loop {
        let tools = [&tool];
        let request = proposal_request.request(&tools);
        let completion = world.engine.complete(&world.agent, models, &request).await?;
        if let Some(judged) = proposal_request.check(&completion, &state.scene).transpose() {
            break judged.map(|(proposal, _)| proposal);
        }
    };
    // A refused proposal is the inner error, so that the removal of the act still commits.
    world
        .change(|state, batch| {
            let Some(index) = state.acts.iter().position(|pending| pending.id == act.id) else {
                return Ok(Ok(()));
            };
            state.acts.remove(index);
            let settled = proposal.as_ref().map_err(Clone::clone).and_then(|proposal| {
                state.scene = state.scene.after(&proposal.changes).map_err(WorldError::Invalid)?;
                Ok(one_line(&proposal.outcome, 400))
            });
            let text = format!(
                "Done: {}. {}",
                act.action,
                settled.as_deref().unwrap_or("Nothing came of it.")
            );
            state.record_activity(act.due, &text);
            state.days.record(world.schedule.zone.to_datetime(act.due), &act.action);
            world.engine.remember(&world.agent, &text, batch)?;
            Ok(settled.map(drop))
        })
        .await?
}
