//! A faulty file in a workspace, or a faulty toolbox, makes only that one thing unusable.

use std::{fs, sync::Arc};

use async_trait::async_trait;
use claw_agent::check_workspace;
use claw_protocol::{
    Masker, Secret,
    tool::{Instructions, Tool, Toolbox},
    transcript::Entry,
};
use claw_testkit::{Reply, Stage};
use serde_json::{Value, json};
use tokio::time::advance;

use crate::{Probe, secs};

fn write(stage: &Stage, path: &str, content: impl AsRef<[u8]>) {
    let path = stage.workspace().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn skill(description: &str, body: &str) -> String {
    format!("---\ndescription: {description}\n---\n{body}")
}

/// Takes a turn, which must be answered, and returns its steps as `claw why` shows them.
async fn turn(stage: &Stage, user: &str) -> String {
    let id = stage.private(user, "hi").await;
    assert_eq!(stage.outcome(id.clone()).await, "replied");
    let steps = stage.explain(&id).await.steps;
    steps.iter().map(|step| format!("{}\n", step.action)).collect()
}

fn problems(stage: &Stage) -> Vec<String> {
    check_workspace(&stage.workspace()).unwrap().iter().map(ToString::to_string).collect()
}

async fn read_skill(stage: &Stage, user: &str, arguments: Value) -> String {
    let call = Reply::call("read_skill", arguments);
    stage.model.script(move |asked| if asked.follows_tool() { "ok".into() } else { call.clone() });
    turn(stage, user).await;
    match stage.model.last().entries.pop() {
        Some(Entry::Tool(result)) => result.text,
        other => panic!("{other:?}"),
    }
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn an_unusable_skill_costs_only_itself_and_is_named() {
    let stage = Stage::start(|_| ()).await;
    let skills = stage.workspace().join("skills");
    write(&stage, "skills/tea/SKILL.md", skill("Brew tea", ""));
    write(&stage, "skills/copy/skills/coffee/SKILL.md", skill("Brew coffee", ""));
    write(&stage, "skills/copy/skills/tea/SKILL.md", skill("Another", ""));
    write(&stage, "skills/empty/SKILL.md", "\n");
    write(&stage, "skills/gbk/SKILL.md", b"\xc4\xe3\xba\xc3");
    write(&stage, "skills/huge/SKILL.md", "x".repeat((1 << 20) + 1));
    write(&stage, "skills/misnamed/SKILL.md.txt", "Tea");
    write(&stage, "skills/packed.zip", "");
    write(&stage, "skills/yaml/SKILL.md", skill("[tea", ""));
    std::os::unix::fs::symlink("../..", skills.join("link")).unwrap();
    std::os::unix::fs::symlink("gone", skills.join("lost")).unwrap();
    fs::create_dir(skills.join("pipe")).unwrap();
    let pipe = std::process::Command::new("mkfifo").arg(skills.join("pipe/SKILL.md")).status();
    assert!(pipe.unwrap().success());

    let steps = turn(&stage, "mei").await;
    assert!(steps.contains("skills/gbk/SKILL.md"), "{steps}");
    assert!(steps.contains("3 more problems"), "{steps}");
    let system = stage.model.last().system;
    assert!(system.contains("read_skill:\n- coffee: Brew coffee\n- tea: Brew tea\n\n"), "{system}");
    let problems = problems(&stage);
    let expected = [
        ("copy/skills/tea", "same name"),
        ("empty", "is empty"),
        ("gbk", "not UTF-8"),
        ("huge", "larger than"),
        ("link", "leads outside"),
        ("lost", "link to nothing"),
        ("misnamed", "no SKILL.md"),
        ("packed.zip", "must be a folder"),
        ("pipe", "not a regular file"),
        ("yaml", "not valid YAML"),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (path, cause) in expected {
        let is_expected = |problem: &String| {
            problem.starts_with(&format!("skills/{path}")) && problem.contains(cause)
        };
        assert!(problems.iter().any(is_expected), "{path}: {problems:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn descriptions_are_whole_until_the_prompt_is_full_and_skill_101_is_skipped() {
    let stage = Stage::start(|_| ()).await;
    let long = "茶".repeat(1024);
    write(&stage, "skills/a/SKILL.md", skill("Short", ""));
    write(&stage, "skills/b/SKILL.md", skill(&long, ""));
    write(&stage, "skills/c/SKILL.md", skill(&"x".repeat(2049), ""));
    turn(&stage, "mei").await;
    let listed = format!("- b: {long}\n- c: {}…\n", "x".repeat(2048));
    assert!(stage.model.last().system.contains(&listed));

    for number in 0..98 {
        write(&stage, &format!("skills/s{number:02}/SKILL.md"), skill(&long, ""));
    }
    advance(secs(2)).await;
    let steps = turn(&stage, "mei").await;
    assert!(steps.contains("s97"), "{steps}");
    assert!(steps.contains("at most 100 skills"), "{steps}");
    let system = stage.model.last().system;
    assert!(system.len() < 35 << 10);
    assert!(system.contains("- a: Short\n"));
    assert!(system.contains("- s96: 茶"));
    assert!(problems(&stage).iter().any(|problem| problem.contains("99 of them are shortened")));
}

#[tokio::test(start_paused = true)]
async fn a_long_skill_is_read_whole_in_pages() {
    let stage = Stage::start(|_| ()).await;
    let lines: String = (0..3000).map(|number| format!("第 {number} 行\n")).collect();
    let text = skill("Tea", &(lines + &"茶".repeat(12_000)));
    write(&stage, "skills/tea/SKILL.md", &text);
    let first = read_skill(&stage, "mei", json!({ "name": "tea", "file": "" })).await;
    let mut page = first.split_once('\n').unwrap().1.to_owned();
    let mut whole = String::new();
    while let Some((words, note)) = page.rsplit_once("\n[") {
        whole += words;
        let offset: usize =
            note.trim_end_matches(".]").rsplit(' ').next().unwrap().parse().unwrap();
        page = read_skill(&stage, "mei", json!({ "name": "tea", "offset": offset })).await;
    }
    assert!(whole + &page == text);
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_member_reads_a_skills_own_files_and_no_others() {
    let stage = Stage::start(|_| ()).await;
    write(&stage, "persona/base.md", "private");
    write(&stage, "skills/tea/SKILL.md", skill("Tea", "Run {baseDir}/brew.sh"));
    write(&stage, "skills/tea/notes/green.md", "80 degrees");
    write(&stage, "skills/tea/.env", "private");
    let link = stage.workspace().join("skills/tea/link");
    std::os::unix::fs::symlink("../../persona/base.md", link).unwrap();
    let read =
        async |file: &str| read_skill(&stage, "mei", json!({ "name": "tea", "file": file })).await;

    assert!(read("").await.ends_with("Run ../skills/tea/brew.sh"));
    assert_eq!(read(".").await, "SKILL.md\nlink\nnotes/");
    assert_eq!(read("notes/green.md").await, "80 degrees");
    assert_eq!(read("../skills/tea/notes/green.md").await, "80 degrees");
    let absolute = stage.workspace().join("persona/base.md");
    for file in ["../../persona/base.md", absolute.to_str().unwrap(), "link", ".env"] {
        let result = read(file).await;
        assert!(result.starts_with("error: "), "{result}");
        assert!(result.contains("outside"), "{result}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_unusable_persona_file_is_left_out_or_kept_as_it_was() {
    let stage = Stage::start(|_| ()).await;
    let utf_16 = "\u{feff}你守着灯塔。\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    write(&stage, "persona/base.md", utf_16.collect::<Vec<_>>());
    write(&stage, "persona/profile.md", "x".repeat((64 << 10) + 1));
    let steps = turn(&stage, "mei").await;
    assert!(steps.contains("persona/profile.md: this persona file is left out: larger"), "{steps}");
    assert!(stage.model.last().system.starts_with("你守着灯塔。\n\nYou are"));

    write(&stage, "persona/base.md", b"\xc4\xe3\xba\xc3");
    write(&stage, "persona/profile.md", "x".repeat(64 << 10));
    advance(secs(2)).await;
    let steps = turn(&stage, "mei").await;
    assert!(steps.contains("used as it was last read: line 1 is not UTF-8"), "{steps}");
    assert!(stage.model.last().system.starts_with("你守着灯塔。\n\nxxx"));
}

#[tokio::test(start_paused = true)]
async fn a_file_in_place_of_a_folder_does_not_stop_the_agent() {
    for folder in ["persona", "skills", "memory", "files"] {
        let stage = Stage::start(|_| ()).await;
        write(&stage, folder, "");
        assert!(turn(&stage, "mei").await.contains(&format!("{folder}: must be a folder")));
    }
}

/// A toolbox that comes with these instructions.
struct WithInstructions(String);

#[async_trait]
impl Toolbox for WithInstructions {
    async fn tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![Probe::new()]
    }

    fn instructions(&self) -> Option<Instructions> {
        Some(Instructions::new("the test server", &self.0))
    }
}

#[tokio::test(start_paused = true)]
async fn instructions_go_quoted_and_bounded_to_turns_that_have_the_tools() {
    let stage = Stage::start(|config| {
        let text = format!("Probe first.\nUse test-key. {}", "x".repeat(100_000));
        config.toolboxes.push(Arc::new(WithInstructions(text)));
        config
            .toolboxes
            .push(Arc::new(WithInstructions("My tool has a name that is taken.".into())));
        config.masker = Masker::new([Secret::from("test-key")]);
    })
    .await;
    turn(&stage, "mei").await;
    assert!(!stage.model.last().system.contains("the test server"));
    turn(&stage, "admin").await;
    let asked = stage.model.last();
    assert_eq!(asked.system.matches("from the test server").count(), 1);
    assert!(asked.system.contains(r#""Probe first.\nUse ***. x"#));
    assert!(asked.system.len() < 10 << 10);
    assert_eq!(asked.tools.iter().filter(|name| *name == "probe").count(), 1);
}
