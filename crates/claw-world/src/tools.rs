//! What the agent can do in a beat, besides the engine's `message`, `recall` and `remember`.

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
    beat::Pulse,
    diary::Diary,
    life::{Life, later},
    state::{Act, Wait, one_line},
};

/// The names of the tools that only a beat has.
pub const TOOLS: &[&str] = &["observe", "act", "wait", "note"];

/// The most acts under way.
const MAX_ACTS: usize = 3;
/// The longest act or wait, in seconds.
const MAX_SECONDS: u32 = 86_400;
/// How many lines of a group are observed, and how old they may be.
const LINES: u32 = 10;
const LINE_AGE: Duration = Duration::from_secs(6 * 3600);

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
            "Rest, or let time pass. This ends the moment; a message in your chats wakes you.",
        ),
        ToolSpec::of::<Note>("note", "Write in your diary, list its days, or read one."),
    ]
});

struct WorldTool {
    spec: &'static ToolSpec,
    pulse: Arc<Pulse>,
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

pub(crate) fn all(pulse: &Arc<Pulse>) -> Vec<Arc<dyn Tool>> {
    SPECS.iter().map(|spec| Arc::new(WorldTool { spec, pulse: Arc::clone(pulse) }) as _).collect()
}

#[async_trait]
impl Tool for WorldTool {
    fn spec(&self) -> &ToolSpec {
        self.spec
    }

    async fn call(&self, input: Value, caller: &Caller) -> Result<String, ToolError> {
        let life = &self.pulse.life;
        let result = match self.spec.name.as_str() {
            "observe" => observe(life).await,
            "act" => act(life, arguments(input)?).await,
            "wait" => wait(life, arguments(input)?).await,
            _ => return note(life, arguments(input)?, Diary::new(&caller.workspace)).await,
        };
        result.map_err(|error| {
            if let WorldError::Invalid(why) = error {
                ToolError::new(why)
            } else {
                ToolError::new(error)
            }
        })
    }
}

async fn observe(life: &Life) -> Result<String, WorldError> {
    let (mut text, now) = (life.state().await?.scene.surroundings(), life.now());
    let recent = (Id::at(now.checked_sub(LINE_AGE).unwrap_or(now)), life.engine.next_id());
    for address in life
        .settings
        .speak_to
        .iter()
        .filter(|address| life.engine.shares_memory(&life.agent, address))
    {
        for job in life.engine.store().overheard(address, &"".into(), recent, LINES).await? {
            let (time, name) = (
                life.schedule.zone.to_datetime(job.event.at).strftime("%H:%M"),
                one_line(&job.event.sender.name, 40),
            );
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

async fn act(life: &Life, Action { action, seconds }: Action) -> Result<String, WorldError> {
    let (action, seconds) = (one_line(&action, 200), seconds.clamp(1, MAX_SECONDS));
    let act = Act { id: life.engine.next_id(), action, due: later(life.now(), seconds) };
    life.change(|state, _| {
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

async fn wait(life: &Life, Pause { seconds }: Pause) -> Result<String, WorldError> {
    let seconds = seconds.min(MAX_SECONDS).max(life.settings.min_wait_s);
    let wait = Wait { until: later(life.now(), seconds), heard: life.last_messages().await? };
    life.change(|state, _| {
        state.wait = Some(wait.clone());
        Ok(format!("You wait for {seconds} s."))
    })
    .await
}

async fn note(
    life: &Life,
    Note { action, text, date }: Note,
    diary: Diary,
) -> Result<String, ToolError> {
    let now = life.schedule.zone.to_datetime(life.now());
    let day = date
        .map_or(Ok(now.date()), |date| date.parse())
        .map_err(|_| ToolError::new("give the date as 2027-01-04"))?;
    let entry = life.engine.mask(text.as_deref().unwrap_or_default().trim());
    let (is_write, written) = (matches!(action, NoteAction::Write), entry.clone());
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
        let remember = |state: &mut crate::state::State, batch: &mut Batch| {
            state.happened(life.now(), &format!("Wrote in the diary: {written}"));
            Ok(life.engine.remember(&life.agent, &format!("Diary: {written}"), batch)?)
        };
        life.change(remember).await.map_err(ToolError::new)?;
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
