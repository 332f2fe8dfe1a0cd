//! Which of a turn's tools go into a request, when they are too many. The model finds the rest with `find_tools`.

use std::{cmp::Reverse, sync::LazyLock};

use claw_protocol::{
    tool::{ToolError, ToolSpec},
    transcript::Entry,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{calls::ended_calls, estimate::tool_tokens};
use crate::{text::cut, tools::parse};

pub(super) const FIND_TOOLS: &str = "find_tools";

/// The most tools in one request. OpenAI refuses more.
const MAX_TOOLS: usize = 128;
/// The most tools that one search finds.
const MAX_FOUND: usize = 8;
/// The most bytes that a search shows of each tool's description.
const DESCRIPTION_BYTES: usize = 300;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>(
        FIND_TOOLS,
        "You have more tools than are listed. Search them; those that you find are listed from then on.",
    )
});

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Words from a tool's name or description. Leave out to see all names
    #[serde(default)]
    query: String,
}

/// Returns the tools for the next request. That is `all` if they fit in half of `context_tokens`, and otherwise as many as fit.
///
/// Tools that the conversation in `entries` has found or called are chosen first, and then the others in their order.
pub(super) fn choose<'a>(
    all: &[&'a ToolSpec],
    entries: &[Entry],
    context_tokens: usize,
) -> Vec<&'a ToolSpec> {
    let room = context_tokens / 2;
    if all.len() <= MAX_TOOLS && all.iter().map(|tool| tool_tokens(tool)).sum::<usize>() <= room {
        return all.to_vec();
    }
    let mut wanted = Vec::new();
    for (call, result) in ended_calls(entries) {
        wanted.push(call.name.as_str());
        if call.name == FIND_TOOLS {
            wanted.extend(
                result.text.lines().rev().filter_map(|line| Some(line.split_once(": ")?.0)),
            );
        }
    }
    let mut indices: Vec<usize> = (0..all.len()).collect();
    indices.sort_by_cached_key(|index| {
        Reverse(wanted.iter().rposition(|name| *name == all[*index].name))
    });

    let mut room = room.saturating_sub(tool_tokens(&SPEC));
    let mut chosen = Vec::new();
    for index in indices {
        if let Some(left) = room.checked_sub(tool_tokens(all[index]))
            && chosen.len() + 1 < MAX_TOOLS
        {
            room = left;
            chosen.push(index);
        }
    }
    // The original order is restored, so that the request begins like the previous one and can use the provider's cache.
    chosen.sort_unstable();
    chosen.into_iter().map(|index| all[index]).chain([&*SPEC]).collect()
}

/// Runs a call of `find_tools` over all the tools that the turn may use.
pub(super) fn find(arguments: &str, all: &[&ToolSpec]) -> Result<String, ToolError> {
    let Arguments { query } = parse(arguments)?;
    let query = query.to_lowercase();
    let words: Vec<_> = query
        .split(|c: char| c.is_whitespace() || c == ',')
        .filter(|word| !word.is_empty())
        .collect();
    let score = |tool: &ToolSpec| {
        let name = tool.name.to_lowercase();
        let description = tool.description.to_lowercase();
        let count = |text: &str| words.iter().filter(|word| text.contains(**word)).count();
        usize::from(words.contains(&name.as_str())) * 10 + count(&name) * 2 + count(&description)
    };
    let mut found: Vec<_> =
        all.iter().map(|tool| (score(tool), tool)).filter(|(score, _)| *score > 0).collect();
    if found.is_empty() {
        let names: Vec<_> = all.iter().map(|tool| tool.name.as_str()).collect();
        return Ok(format!("Search for one of these names.\n{}", names.join(", ")));
    }
    found.sort_by_key(|(score, _)| Reverse(*score));
    let lines = found.iter().take(MAX_FOUND).map(|(_, tool)| {
        format!("{}: {}\n", tool.name, cut(&tool.description, DESCRIPTION_BYTES).replace('\n', " "))
    });
    Ok(lines.collect())
}
