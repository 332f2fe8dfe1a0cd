//! `read_skill`: the body of a skill, for presets with or without `read_file`.

use async_trait::async_trait;
use claw_protocol::tool::{ToolError, ToolSpec};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::turn::Scope;

pub(super) struct ReadSkill(ToolSpec);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
}

impl ReadSkill {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Arguments>(
            "read_skill",
            "Read the instructions of one of your skills.",
        ))
    }
}

#[async_trait]
impl Handler for ReadSkill {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        _: &mut Batch,
    ) -> Result<String, ToolError> {
        let Arguments { name } = parse(arguments)?;
        let skill = scope.character.skills.iter().find(|skill| skill.name == name);
        let skill = skill.ok_or_else(|| ToolError::new("there is no such skill"))?;
        scope.agent.workspace.skill_text(skill).await.map_err(ToolError::new)
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn is_usable(&self, scope: Scope<'_>) -> bool {
        !scope.character.skills.is_empty()
    }
}
