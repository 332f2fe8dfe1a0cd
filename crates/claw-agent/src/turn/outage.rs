//! Tells an outage, which a turn can wait out, from a failure that belongs to the turn itself.

use claw_llm::{Completion, Failure as Class, ModelError};
use claw_store::StoreError;

use super::{Turn, model_input::ModelInput};
use crate::{
    failure::Failure,
    outage::{is_outage, probe},
};

impl<'a> Turn<'a> {
    /// Goes on after the models have failed with `error`. If they are out, the failure says that the turn is to wait.
    ///
    /// A server's error may be caused by one request, and that must not make every other chat wait. So it counts as an
    /// outage only if a request without any of the conversation fails too.
    pub(super) async fn after_failure(
        &mut self,
        mut error: ModelError,
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, Failure> {
        let context = self.context;
        let stop = self.stop;
        let mut has_asked_again = false;
        while is_outage(&error) && self.services.outages.may_wait(context).await? {
            let mut is_out = error.kind != Class::Unavailable;
            if !is_out {
                let probe =
                    probe(context.journal, context.agent, self.models, &mut self.unsaved.batch);
                is_out = stop.interrupt(probe).await?.is_some();
            }
            if is_out {
                return Err(Failure { is_outage: true, ..self.model_failed(error) });
            }
            if has_asked_again {
                context.note("the model answers other requests, so this turn does not wait for it");
                break;
            }
            // The model may have come back just now.
            has_asked_again = true;
            match stop.interrupt(self.think_with_pictures(input)).await? {
                Ok(completion) => return Ok(completion),
                Err(again) => error = again,
            }
        }
        Err(self.model_failed(error))
    }

    /// Commits that the turn waits for its models. It goes on from its last commit, as it would after a crash.
    pub(super) async fn suspend(mut self, failure: &Failure) -> Result<(), Failure> {
        let context = self.context;
        tracing::warn!(
            "no model answers, so the turn waits: {}",
            context.setup.masker.mask(&failure.detail)
        );
        self.unsaved.entries.clear();
        let chosen = self.chosen_model.as_deref();
        self.services
            .outages
            .suspend(context, chosen, &failure.detail, &mut self.unsaved.batch)
            .await?;
        self.save().await.map_err(not_suspended)
    }
}

/// Returns the failure of a turn whose suspension could not be committed.
pub(super) fn not_suspended(error: StoreError) -> Failure {
    match error {
        StoreError::Conflict(_) => Failure::stopped("/stop"),
        error => error.into(),
    }
}
