//! Finding a request that passes, after a provider has refused one for a reason that is not known.
//!
//! The cause may be anywhere in the request, and every provider words its refusals differently, so the search works by
//! trial. It leaves out one kind of suspect after another until a request passes. Then it uses a few more calls to
//! restore as much as it can. Each request that passes returns a whole answer, and the turn uses the last of those.

use claw_llm::{Chain, Completion, Failure, ModelError};

use super::{
    Turn, estimate,
    model_input::ModelInput,
    suspects::{self, Group, Kind},
};

/// How often the group that holds the cause is halved. Tools get more halvings, because each withheld tool is an ability lost.
const HALVINGS: usize = 3;
const HALVINGS_OF_TOOLS: usize = 7;

/// A request that has passed, its answer, and the groups that were left out of it.
struct Passed<'a> {
    input: ModelInput<'a>,
    completion: Completion,
    without: Vec<Group>,
}

/// The state of one search for a request that passes.
struct Search<'s, 'a> {
    turn: &'s mut Turn<'a>,
    refused: &'s ModelInput<'a>,
    /// The class of the first failure. Another of the same class counts as a refusal too.
    failure: Failure,
}

impl<'a> Turn<'a> {
    /// Looks for a request that passes where `input` failed with `error`. If there is one, it takes the place of `input`.
    ///
    /// If `may_be_content` is set, it also checks whether an error that looks like an outage or a bad key is really
    /// caused by this conversation. Firewalls and broken chat templates return such errors.
    pub(super) async fn get_past(
        &mut self,
        error: ModelError,
        may_be_content: bool,
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, ModelError> {
        let mut groups = suspects::of(input, &self.withheld);
        let has_images = groups.iter().any(|group| group.kind == Kind::Images);
        let mut search = Search { turn: self, refused: input, failure: error.kind };
        let passed = match error.kind {
            Failure::Rejected | Failure::Overflow => search.run(&groups).await?,
            // Servers without vision also answer 404.
            Failure::Misconfigured if has_images && !may_be_content => {
                groups.retain(|group| group.kind == Kind::Images);
                search.run(&groups).await?
            }
            Failure::Unavailable if may_be_content => {
                groups.retain(|group| group.kind != Kind::Images);
                search.run_unless_all_fails(&groups).await?
            }
            Failure::Auth | Failure::Misconfigured if may_be_content => {
                search.run_unless_all_fails(&groups).await?
            }
            _ => None,
        };
        let Some(mut passed) = passed else { return Err(error) };

        for group in &passed.without {
            self.context.warn(&format!(
                "the provider refused the request, which passed without {}; later ones go without that too",
                group.describe()
            ));
            self.withheld.add(&group.pieces);
            passed.completion.answer.withheld.extend(&group.pieces);
        }
        *input = passed.input;
        Ok(passed.completion)
    }
}

impl<'a> Search<'_, 'a> {
    /// Leaves out one more of `groups` at a time until a request passes. Returns `None` if none does.
    async fn run(&mut self, groups: &[Group]) -> Result<Option<Passed<'a>>, ModelError> {
        let mut without = Vec::new();
        for group in groups {
            without.push(group.clone());
            if let Some(passed) = self.ask(self.turn.models, &without).await? {
                return Ok(Some(self.restore(passed).await));
            }
        }
        self.turn.context.warn("the provider refuses this message even with all else left out");
        Ok(None)
    }

    /// Searches only if the model answers the bare message and then fails on the whole request again.
    ///
    /// In a real outage this costs one call to each model.
    async fn run_unless_all_fails(
        &mut self,
        groups: &[Group],
    ) -> Result<Option<Passed<'a>>, ModelError> {
        let without_retries = self.turn.models.clone().without_retries();
        if !matches!(self.ask(&without_retries, groups).await, Ok(Some(_))) {
            return Ok(None);
        }
        match self.ask(self.turn.models, &[]).await? {
            Some(whole) => Ok(Some(whole)),
            None => self.run(groups).await,
        }
    }

    /// Tries to find a request that passes with less left out than `best`. The last group in `best` is known to hold a cause.
    ///
    /// There is an answer already, so a failure here only means that less is restored.
    async fn restore(&mut self, mut best: Passed<'a>) -> Passed<'a> {
        let mut others = best.without.clone();
        let Some(Group { kind, mut pieces }) = others.pop() else { return best };
        if !others.is_empty() && self.improve(&mut best, &[], kind, &pieces).await {
            others.clear();
        }
        // The halving assumes that a single piece is the cause. If there are several, it finds nothing better.
        let halvings = if kind == Kind::Tools { HALVINGS_OF_TOOLS } else { HALVINGS };
        let mut is_confirmed = true;
        for _ in 0..halvings {
            if pieces.len() < 2 {
                break;
            }
            let newer = pieces.split_off(pieces.len() / 2);
            is_confirmed = self.improve(&mut best, &others, kind, &newer).await;
            if is_confirmed {
                pieces = newer;
            }
        }
        if !is_confirmed {
            self.improve(&mut best, &others, kind, &pieces).await;
        }
        best
    }

    /// Asks without `others` and `pieces`, and returns whether that passed. If so, it is the new `best`.
    async fn improve(
        &mut self,
        best: &mut Passed<'a>,
        others: &[Group],
        kind: Kind,
        pieces: &[u64],
    ) -> bool {
        let without = [others, &[Group { kind, pieces: pieces.to_vec() }]].concat();
        let Ok(Some(passed)) = self.ask(self.turn.models, &without).await else { return false };
        *best = passed;
        true
    }

    /// Sends the request without the groups in `without`. Returns `None` if it is still refused.
    async fn ask(
        &mut self,
        models: &Chain,
        without: &[Group],
    ) -> Result<Option<Passed<'a>>, ModelError> {
        let mut input = self.refused.clone();
        if without.iter().any(|group| group.kind == Kind::Length) {
            input.room = estimate::tokens(input.window.entries()).min(input.room) * 2 / 3;
        }
        input.withhold(&without.iter().flat_map(|group| &group.pieces).copied().collect());
        // Most of these answers are thrown away, so none is shown while it is written.
        match self.turn.ask(models, &mut input, None).await {
            Ok(completion) => Ok(Some(Passed { input, completion, without: without.to_vec() })),
            Err(error)
                if [Failure::Rejected, Failure::Overflow, self.failure].contains(&error.kind) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
