//! Settles an act that is due, in a model call of its own and against the world as it is now.

use claw_llm::Chain;

use crate::{
    WorldError,
    beat::Pulse,
    draw::{self, Asking},
    state::{Act, State, one_line},
};

const SETTLE: &str = "You keep a small world consistent. Its character has finished something that it set out to do. \
Decide plausibly how that went, given the world as it is, and call change_world once with the outcome and the few \
changes that follow from it, which may be none. Write in the action's language.";

/// If the model cannot be reached, the act stays for a later beat. If it proposes nothing valid, the act ends.
pub(crate) async fn settle(
    pulse: &Pulse,
    models: &Chain,
    description: &str,
    state: &State,
    act: &Act,
) -> Result<(), WorldError> {
    let life = &pulse.life;
    let input = format!(
        "{description}\n\n# The world now\n{}\n# What \"self\" did\n{}",
        state.scene.list(|_, _| true),
        act.action
    );
    let (mut asking, tool) = (Asking::new(SETTLE, input), draw::tool());
    let proposal = loop {
        let completion =
            life.engine.complete(&life.agent, models, &asking.request(&[&tool])).await?;
        if let Some(judged) = asking.judge(&completion, &state.scene).transpose() {
            break judged.map(|(proposal, _)| proposal);
        }
    };
    life.change(|state, batch| {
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
        state.happened(act.due, &text);
        life.engine.remember(&life.agent, &text, batch)?;
        Ok(settled.map(drop))
    })
    .await?
}
