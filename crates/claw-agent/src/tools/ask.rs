//! `ask`: posts a question and returns. No turn waits for a person.

use std::{fmt, sync::LazyLock, time::Duration};

use async_trait::async_trait;
use claw_binding::Question;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_store::{Audience, Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::{ToolContext, parse};
use crate::{outbound::sanitise, questions::Terms};

const DEFAULT_TTL_S: u64 = 300;
/// The longest that a question stays open: a week.
const MAX_TTL_S: u64 = 7 * 86_400;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>(
        "ask",
        "Post a multiple-choice question or poll. The result comes later, in a message that starts with [decision].",
    )
});

pub(super) struct Ask<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    question: String,
    #[serde(deserialize_with = "list_or_object")]
    #[schemars(with = "Vec<Choice>")]
    options: Vec<(String, String)>,
    /// Seconds to answer; default 300
    ttl_s: Option<u64>,
    mode: Option<Mode>,
    who: Option<Who>,
}

#[derive(Deserialize, JsonSchema)]
struct Choice {
    emoji: String,
    value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    First,
    Poll,
    NamedPoll,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Who {
    Anyone,
    Admins,
    Asker,
}

#[async_trait]
impl Tool for Ask<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, caller: &Caller) -> Result<String, ToolError> {
        // A `Value` sorts its keys, and the order of the options matters, so they are read from the call's own text.
        let given: Arguments = match &caller.call {
            Some(call) => parse(&call.arguments)?,
            None => arguments(given)?,
        };
        let ttl_s = given.ttl_s.unwrap_or(DEFAULT_TTL_S);
        if !(1..=MAX_TTL_S).contains(&ttl_s) {
            return Err(ToolError::new(format!("ttl_s must be from 1 to {MAX_TTL_S}")));
        }
        let ToolContext { turn, speaker, rights, questions, .. } = self.0;
        let clean = |text: &str| sanitise(turn.setup, text);
        let options: Vec<_> =
            given.options.iter().map(|(emoji, value)| (clean(emoji), clean(value))).collect();
        let question = Question::new(options.iter().map(|(emoji, value)| (emoji.as_str(), value)));
        let mut question = question.map_err(ToolError::new)?.ttl(Duration::from_secs(ttl_s));
        if let Some(Mode::Poll | Mode::NamedPoll) = given.mode {
            question = question.poll();
        }
        let audience = match given.who {
            None | Some(Who::Anyone) => Audience::Anyone,
            Some(Who::Admins) => Audience::Admins,
            Some(Who::Asker) => Audience::Asker,
        };

        let mut batch = Batch::default();
        let names_voters = matches!(given.mode, Some(Mode::NamedPoll));
        let terms = Terms { audience, names_voters, grant: rights.grant() };
        let code = questions.ask(speaker, &given.question, question, terms, &mut batch).await?;
        self.0.commit_with_result(batch);
        Ok(format!(
            "Posted as question {code}. Do not repeat it or wait for it; answer NO_REPLY if there is no more to say."
        ))
    }
}

/// Reads the options in the order in which they were written, since that numbers them.
///
/// The schema offers a list, because Gemini refuses an object without fixed keys. An object from emoji to values is taken too.
fn list_or_object<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(String, String)>, D::Error> {
    struct Pairs;

    impl<'de> de::Visitor<'de> for Pairs {
        type Value = Vec<(String, String)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of objects with an emoji and a value")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let choices = std::iter::from_fn(|| list.next_element::<Choice>().transpose());
            choices.map(|choice| choice.map(|Choice { emoji, value }| (emoji, value))).collect()
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    deserializer.deserialize_any(Pairs)
}
