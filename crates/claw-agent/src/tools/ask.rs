//! `ask`: posts a question and returns. No turn waits for a person.

use std::{fmt, time::Duration};

use async_trait::async_trait;
use claw_binding::Question;
use claw_protocol::tool::{ToolError, ToolSpec};
use claw_store::{Audience, Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::{Handler, parse};
use crate::{
    questions::{self, Prompt},
    turn::Scope,
};

/// The longest that a question stays open: a week.
const MAX_TTL_S: u64 = 7 * 86_400;

pub(super) struct Ask(ToolSpec);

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
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Who {
    Anyone,
    Admins,
    Asker,
}

impl Ask {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Arguments>(
            "ask",
            "Post a multiple-choice question or poll. The result comes later, in a message that starts with [decision].",
        ))
    }
}

#[async_trait]
impl Handler for Ask {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        batch: &mut Batch,
    ) -> Result<String, ToolError> {
        let Arguments { question: text, options, ttl_s, mode, who } = parse(arguments)?;
        let ttl_s = Some(ttl_s.unwrap_or(300)).filter(|ttl| (1..=MAX_TTL_S).contains(ttl));
        let ttl_s =
            ttl_s.ok_or_else(|| ToolError::new(format!("ttl_s must be from 1 to {MAX_TTL_S}")))?;
        let options: Vec<_> = options
            .into_iter()
            .map(|(emoji, value)| (scope.outgoing(&emoji), scope.outgoing(&value)))
            .collect();
        let question = Question::new(options.iter().map(|(emoji, value)| (emoji.as_str(), value)))
            .map_err(ToolError::new)?;
        let question = question.ttl(Duration::from_secs(ttl_s));
        let question = if let Some(Mode::Poll) = mode { question.poll() } else { question };
        let audience = match who {
            None | Some(Who::Anyone) => Audience::Anyone,
            Some(Who::Admins) => Audience::Admins,
            Some(Who::Asker) => Audience::Asker,
        };
        let prompt = Prompt { text: scope.outgoing(&text), question, audience, call: None };
        let code = questions::post(scope, prompt, batch).await.map_err(ToolError::new)?;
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
