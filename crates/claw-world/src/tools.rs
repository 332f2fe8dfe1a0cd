//! The tools that the agent has in a beat, in addition to the engine's `message`, `recall` and `remember`.

use std::{
    fmt::Write as _,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_store::{Batch, Id};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    WorldError,
    beat::BeatContext,
    diary::Diary,
    state::{Act, DIARY_ENTRY, Wait, one_line},
    world::{World, later},
};

/// The names of the tools that only a beat has.
pub const TOOLS: &[&str] = &["observe", "act", "wait", "note"];

/// The most acts under way.
const MAX_ACTS: usize = 3;
/// The longest act or wait, in seconds.
const MAX_SECONDS: u32 = 86_400;
/// The most lines of one group that `observe` shows.
const MAX_LINES: u32 = 10;
/// The age of the oldest line that `observe` shows.
const MAX_LINE_AGE: Duration = Duration::from_secs(6 * 3600);

static SPECS: LazyLock<[ToolSpec; 4]> = LazyLock::new(|| {
    [
        ToolSpec::new(
            "observe",
            "Look at your surroundings, and at recent talk in your groups.",
            json!({"type": "object", "properties": {}}),
        ),
        ToolSpec::of::<Action>(
            "act",
            "Begin something that takes time, such as going somewhere. You learn later how it went.",
        ),
        ToolSpec::of::<Pause>(
            "wait",
            "Rest, or let time pass. This ends the moment; a message to you wakes you.",
        ),
        ToolSpec::of::<Note>("note", "Write in your diary, list its days, or read one."),
    ]
});

struct WorldTool {
    spec: &'static ToolSpec,
    context: Arc<BeatContext>,
}

#[derive(Deserialize, JsonSchema)]
struct Action {
    action: String,
    /// How long it takes
    seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Pause {
    seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    action: NoteAction,
    text: Option<String>,
    /// Its topic in a few other words. People may be told this, and never the text
    gist: Option<String>,
    /// The day to read, as 2027-01-04; default today
    date: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum NoteAction {
    Write,
    List,
    Read,
}

pub(crate) fn all(context: &Arc<BeatContext>) -> Vec<Arc<dyn Tool>> {
    SPECS
        .iter()
        .map(|spec| Arc::new(WorldTool { spec, context: Arc::clone(context) }) as _)
        .collect()
}

#[async_trait]
impl Tool for WorldTool {
    fn spec(&self) -> &ToolSpec {
        self.spec
    }

    async fn call(&self, input: Value, caller: &Caller) -> Result<String, ToolError> {
        let world = &self.context.world;
        let result = match self.spec.name.as_str() {
            "observe" => observe(world).await,
            "act" => act(world, arguments(input)?).await,
            "wait" => wait(world, arguments(input)?).await,
            _ => return note(world, arguments(input)?, Diary::new(&caller.workspace)).await,
        };
        result.map_err(|error| match error {
            WorldError::Invalid(reason) => ToolError::new(reason),
            other => ToolError::new(other),
        })
    }
}

/// Describes the agent's surroundings, and the recent talk in those of its chats that share its memory.
async fn observe(world: &World) -> Result<String, WorldError> {
    let mut text = world.state().await?.scene.surroundings();
    let now = world.now();
    let oldest = now.checked_sub(MAX_LINE_AGE).unwrap_or(now);
    let ids = (Id::at(oldest), world.engine.next_id());
    for address in &world.settings.speak_to {
        if !world.engine.shares_memory(&world.agent, address) {
            continue;
        }
        let lines = world.engine.store().overheard(address, &"".into(), ids, MAX_LINES).await?;
        // Ids can be hours ahead of the clock, so the range of ids may include lines that are too old.
        for job in lines.iter().filter(|job| job.received_at() >= oldest) {
            let time = world.schedule.zone.to_datetime(job.event.at).strftime("%H:%M");
            let name = one_line(&job.event.sender.name, 40);
            let words = job
                .event
                .message()
                .map(|message| one_line(&message.text(), 300))
                .unwrap_or_default();
            // Writing to a string cannot fail.
            _ = writeln!(
                text,
                "[overheard in {address}, {time}] {}: {}",
                json!(name),
                json!(words)
            );
        }
    }
    Ok(text)
}

async fn act(world: &World, Action { action, seconds }: Action) -> Result<String, WorldError> {
    let action = one_line(&action, 200);
    let seconds = seconds.clamp(1, MAX_SECONDS);
    let act = Act { id: world.engine.next_id(), action, due: later(world.now(), seconds) };
    world
        .change(|state, _| {
            if act.action.is_empty() || state.acts.len() >= MAX_ACTS {
                return Err(WorldError::Invalid(format!(
                    "name an action, and have at most {MAX_ACTS} under way"
                )));
            }
            state.acts.push(act.clone());
            Ok(format!("Begun. It takes {seconds} s."))
        })
        .await
}

async fn wait(world: &World, Pause { seconds }: Pause) -> Result<String, WorldError> {
    let seconds = seconds.min(MAX_SECONDS).max(world.settings.min_wait_s);
    let since = world.engine.next_id();
    let wait =
        Wait { until: later(world.now(), seconds), heard: world.last_messages().await?, since };
    world
        .change(|state, _| {
            state.wait = Some(wait.clone());
            Ok(format!("You wait for {seconds} s."))
        })
        .await
}

async fn note(
    world: &World,
    Note { action, text, gist, date }: Note,
    diary: Diary,
) -> Result<String, ToolError> {
    let now = world.schedule.zone.to_datetime(world.now());
    let day = match date {
        Some(date) => date.parse().map_err(|_| ToolError::new("give the date as 2027-01-04"))?,
        None => now.date(),
    };
    let entry = world.engine.mask(text.as_deref().unwrap_or_default().trim());
    let is_write = matches!(action, NoteAction::Write);
    let written = entry.clone();
    if is_write && entry.is_empty() {
        return Err(ToolError::new("give the text to write"));
    }
    let work = move || match action {
        NoteAction::Write => diary.write(now, &entry).map(|()| "Written.".into()),
        NoteAction::List => diary.list(),
        NoteAction::Read => diary.read(day),
    };
    let result =
        tokio::task::spawn_blocking(work).await.map_err(ToolError::new)?.map_err(ToolError::new)?;
    if is_write {
        let gist = one_line(&world.engine.mask(gist.as_deref().unwrap_or_default()), 100);
        let what = match !gist.is_empty() && world.guard_diary(&gist).await.is_ok() {
            true => format!("wrote in the diary about {gist}"),
            false => "wrote in the diary".into(),
        };
        let remember = |state: &mut crate::state::State, batch: &mut Batch| {
            state.record_activity(world.now(), &format!("{DIARY_ENTRY}{written}"));
            state.days.record(now, &what);
            Ok(world.engine.remember_diary(&world.agent, &written, batch)?)
        };
        world.change(remember).await.map_err(ToolError::new)?;
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_of_names_is_current() {
        assert!(super::SPECS.iter().map(|spec| &spec.name).eq(super::TOOLS));
    }
}
