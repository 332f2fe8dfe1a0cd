//! A program's own tools: their context, their files, and their precedence.

use std::sync::Arc;

use claw_agent::{BUILT_IN_TOOLS, EngineConfig};
use claw_llm::Failure;
use claw_protocol::tool::{self, Caller, Tool, ToolOutput};
use claw_testkit::{PNG, Reply, Stage};
use serde_json::json;

use crate::Probe;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

fn offer(tool: impl Tool + 'static) -> impl FnOnce(&mut EngineConfig) {
    |config| {
        config.presets.get_mut("member").unwrap().tools.push(tool.spec().name.clone());
        config.tools.push(Arc::new(tool));
    }
}

fn draw() -> impl Tool {
    tool::from_fn("draw", "Draws a chart.", async |_: Nothing, _| {
        let output = ToolOutput::new("Drawn.").with_file("../chart.png", PNG);
        Ok(output.with_file("data.csv", *b"1,2").with_file("huge.bin", vec![0; 21 << 20]))
    })
}

#[tokio::test(start_paused = true)]
async fn a_closure_learns_its_caller_its_chat_and_its_request() {
    let whoami = tool::from_fn("whoami", "Says who asks.", async |_: Nothing, caller: Caller| {
        Ok(format!("{} {} {}", caller.sender.id, caller.address, caller.request.unwrap()))
    });
    let stage = Stage::start(offer(whoami)).await;
    stage.model.call_on("who", "whoami", json!({}));
    let message = stage.group("g", "mei", "@bot who").await;
    stage.engine.drain().await;
    let request = stage.explain(&message).await.request_id;
    assert_eq!(stage.model.last().newest(), format!("mei test:default:group:g {request}"));
}

#[tokio::test(start_paused = true)]
async fn a_tools_picture_is_shown_to_the_model_and_can_be_sent_on() {
    let stage = Stage::start(offer(draw())).await;
    stage.model.script(|asked| match asked.text().split_once("[image saved as ") {
        None => Reply::call("draw", "{}"),
        Some((_, rest)) if asked.images() == 1 && !asked.newest().contains("Queued") => {
            Reply::call("message", json!({"files": [rest.split(']').next()]}))
        }
        Some(_) => "Here it is.".into(),
    });
    assert_eq!(stage.outcome(stage.private("mei", "a chart, please").await).await, "replied");
    let request = stage.model.last().text();
    assert!(request.contains("-data.csv]") && request.contains(r#""huge.bin" could not be saved"#));
    let texts = stage.platform.texts();
    assert!(texts[0].contains("chart.png") && texts[1] == "Here it is.", "{texts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_refuses_a_tools_picture_still_answers() {
    let stage = Stage::start(offer(draw())).await;
    stage.model.script(|asked| match asked.images() {
        0 if asked.newest().contains("Drawn") => Reply::from("I cannot see it."),
        0 => Reply::call("draw", "{}"),
        _ => Reply::error(Failure::Rejected, "no"),
    });
    assert_eq!(stage.outcome(stage.private("mei", "a chart, please").await).await, "replied");
    assert!(stage.model.last().newest().contains("cannot see this picture"));
}

#[tokio::test(start_paused = true)]
async fn a_programs_tool_takes_the_place_of_a_built_in_one() {
    let own = Probe::named("message", "The program's own.");
    let stage = Stage::start(|config| config.tools.push(own.clone())).await;
    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from("hello"),
        false => Reply::call("message", json!({"text": "hello"})),
    });
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "replied");
    assert_eq!(own.runs(), 1);
    assert_eq!(stage.platform.texts(), ["hello"]);
    assert_eq!(stage.model.last().tools.iter().filter(|name| *name == "message").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_list_of_built_in_tools_is_current() {
    let stage = Stage::start(|config| {
        config.agents[0].settings.scenes.group = "admin".into();
        config.agents[0].settings.knowledge = vec![config.agents[0].workspace.join("skills")];
        let mut colleague = config.agents[0].clone();
        colleague.id = "colleague".into();
        config.agents[0].delegates.push(colleague.id.clone());
        config.agents.push(colleague);
    })
    .await;
    let skill = stage.workspace().join("skills/tea");
    std::fs::create_dir_all(&skill).unwrap();
    std::fs::write(skill.join("SKILL.md"), "---\nname: tea\ndescription: Tea.\n---\nBrew.")
        .unwrap();
    std::fs::create_dir(stage.workspace().join("stickers")).unwrap();
    std::fs::write(stage.workspace().join("stickers/wave.png"), "a picture").unwrap();
    stage.outcome(stage.group("g", "mei", "@bot hello").await).await;
    assert_eq!(stage.model.last().tools, BUILT_IN_TOOLS);
}
