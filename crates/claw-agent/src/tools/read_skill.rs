//! `read_skill`: the instructions and other files of a skill, for presets with or without `read_file`.

use std::{path::Path, sync::LazyLock};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::workspace::Skill;

/// The most text in one result. It leaves room for notes within the 32 KiB of a result that a turn passes to the model.
const PAGE_BYTES: usize = 28 << 10;
/// The placeholder that a skill uses for the path of its own folder.
const BASE_DIR: &str = "{baseDir}";

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>("read_skill", "Read the instructions of one of your skills.")
});

pub(super) struct ReadSkill<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
    /// Another file or a folder of the skill.
    file: Option<String>,
    /// Where to go on in a long text.
    offset: Option<usize>,
}

#[async_trait]
impl Tool for ReadSkill<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { name, file, offset } = arguments(given)?;
        let turn = self.0.turn;
        let skill = self.0.character.skills.iter().find(|skill| skill.name == name);
        let skill = skill.ok_or_else(|| ToolError::new("there is no such skill"))?;
        let folder = folder_for_tools(skill, self.0);
        let file = file.as_deref().map(str::trim).filter(|file| !file.is_empty());
        let path = file.map(|file| within_skill(file, &folder, skill));
        let text = turn.agent.workspace.read_skill(skill, path).await;
        let text =
            text.map_err(|cause| ToolError::new(format!("{}: {cause}", file.unwrap_or(&name))))?;

        // Secrets are masked before the text is paged, because one that spans two pages would not be found.
        let text = turn.setup.masker.mask(&text).replace(BASE_DIR, &folder);
        let offset = offset.unwrap_or(0);
        let page = page(text.trim_end(), offset)?;
        if file.is_some() || offset > 0 {
            return Ok(page);
        }
        Ok(format!(
            "[This skill's folder is {folder}, and the paths of its own files start there. \
             Read one with `file`, or list them with \".\".]\n{page}"
        ))
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

/// Returns the skill's folder in a form that both `execute` and `read_file` take.
///
/// An absolute path is better, because it also works after a `cd`. It is given only to a turn that could learn it from
/// `pwd` anyway, and only if a shell needs no quotes around it.
fn folder_for_tools(skill: &Skill, context: &ToolContext<'_>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    if context.rights.has("execute")
        && let Ok(path) =
            std::path::absolute(context.turn.agent.config.workspace.join(&skill.folder))
        && let Some(path) = path.to_str().filter(|path| path.chars().all(is_plain))
    {
        return path.to_owned();
    }
    Path::new("..").join(&skill.folder).display().to_string()
}

/// Returns `file` relative to the skill's folder. The model may have written that folder in front of it.
fn within_skill<'a>(file: &'a str, folder: &str, skill: &Skill) -> &'a Path {
    let file = Path::new(file);
    let prefixes = [Path::new(folder), Path::new(BASE_DIR), &skill.folder];
    match prefixes.into_iter().find_map(|prefix| file.strip_prefix(prefix).ok()) {
        Some(rest) if rest.as_os_str().is_empty() => Path::new("."),
        Some(rest) => rest,
        None => file,
    }
}

/// Returns the page that starts at the byte `offset`. It ends with a whole line if it can, and says where to go on.
fn page(text: &str, offset: usize) -> Result<String, ToolError> {
    let total = text.len();
    if offset > total {
        return Err(ToolError::new(format!("the offset is past the end, which is at {total}")));
    }
    let start = text.floor_char_boundary(offset);
    let (_, rest) = text.split_at(start);
    if rest.len() <= PAGE_BYTES {
        return Ok(rest.to_owned());
    }
    let (longest, _) = rest.split_at(rest.floor_char_boundary(PAGE_BYTES));
    let line_end = longest.rfind('\n').filter(|end| *end > PAGE_BYTES / 2);
    let (page, _) = longest.split_at(line_end.map_or(longest.len(), |end| end + 1));
    let next = start + page.len();
    Ok(format!("{page}\n[{} more bytes follow. Call again with offset {next}.]", total - next))
}
