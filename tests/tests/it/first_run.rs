//! No config, `secrets.env`, `init`, `doctor` and `completions`.

use std::{fs, os::unix::fs::PermissionsExt as _};

use claw_llm::{
    Api,
    stand_in::{self, Reply},
};
use serde_json::json;

use crate::stage::*;

/// The variables that `init` needs for each platform.
const KEYS: [(&str, &str); 18] = [
    ("ONEBOT_TOKEN", "test-key"),
    ("FEISHU_APP_ID", "cli_test_lead"),
    ("FEISHU_APP_SECRET", "test-key"),
    ("DINGTALK_CLIENT_ID", "ding-example"),
    ("DINGTALK_SECRET", "test-key"),
    ("WECOM_BOT_ID", "test-bot"),
    ("WECOM_BOT_NAME", "小爪 Claw"),
    ("WECOM_SECRET", "test-key"),
    ("TELEGRAM_TOKEN", "10001:test-key"),
    ("SLACK_APP_TOKEN", "xapp-test-key"),
    ("SLACK_BOT_TOKEN", "xoxb-test-key"),
    ("DISCORD_TOKEN", "test-key"),
    ("QQBOT_APP_ID", "10001"),
    ("QQBOT_APP_SECRET", "test-key"),
    ("WEIXIN_TOKEN", "test-key"),
    ("WEIXIN_API_BASE", "https://example.com"),
    ("MATRIX_HOMESERVER", "https://example.com"),
    ("MATRIX_TOKEN", "test-key"),
];

async fn without_config() -> Stage {
    let stage = Stage::new().await;
    fs::remove_file(stage.path("claw.yaml")).unwrap();
    stage
}

async fn run_with(stage: &Stage, words: &[&str], variables: &[(&str, &str)]) -> Ended {
    let mut command = stage.command(words);
    command.envs(variables.iter().copied());
    Process::spawn(command).end().await
}

/// Returns every value that a flag of `init` accepts.
async fn choices(stage: &Stage, flag: &str) -> Vec<String> {
    let refusal = stage.run(&["init", flag, "?"]).await.expect(2, &[]).err;
    let (_, rest) = refusal.split_once("possible values: ").unwrap();
    let (list, _) = rest.split_once(']').unwrap();
    list.split(", ").map(str::to_owned).collect()
}

#[tokio::test]
async fn without_a_key_the_starter_is_announced_and_a_failed_download_says_what_to_do() {
    let stage = without_config().await;
    let advice = ["HF_ENDPOINT", "gateway.starter_dir", "DEEPSEEK_API_KEY", "Ollama"];
    let output = stage.run(&["chat", "-m", "Hello"]).await.expect(1, &advice).err;
    assert_eq!(output.matches("weak stand-in").count(), 1, "{output}");
    let request = request_id_in(&output);
    stage.run(&["why", request]).await.expect(0, &advice);
}

#[tokio::test]
async fn a_key_that_is_put_in_the_secrets_file_replaces_the_starter_without_a_restart() {
    let mut stage = Stage::new().await;
    stage.config["agents"] = json!({});
    stage.config["providers"] =
        json!({ "deepseek": { "base_url": stage.model.base_url(Api::OpenAi) } });
    stage.save();
    let gateway = stage.start().await;
    gateway.err.says("weak stand-in").await;

    fs::write(stage.path("secrets.env"), "DEEPSEEK_API_KEY: test-typo\n").unwrap();
    assert!(!gateway.err.says("secrets.env:1").await.contains("test-typo"));
    fs::write(
        stage.path("secrets.env"),
        format!("export DEEPSEEK_API_KEY=\"{}\"\r\n", stand_in::KEY),
    )
    .unwrap();
    gateway.err.says("use deepseek/deepseek-flash, since DEEPSEEK_API_KEY is set").await;
    gateway.err.says("reloaded").await;
    assert_eq!(stage.run(&["chat", "-m", "say hi"]).await.expect(0, &["re hi"]).err, "");
}

/// A persona is a file of its own and changes no config, so each combination is tried with only one of them.
#[tokio::test]
async fn every_config_that_init_can_write_passes_check() {
    let stage = without_config().await;
    let mut variables = KEYS.to_vec();
    variables
        .extend(claw_llm::suggestions().map(|provider| (provider.key_variables[0], "test-key")));
    let providers = choices(&stage, "--provider").await;
    let platforms = choices(&stage, "--platform").await;
    let languages = choices(&stage, "--language").await;
    let personas = choices(&stage, "--persona").await;
    let mut combinations = Vec::new();
    for provider in &providers {
        for platform in &platforms {
            for language in &languages {
                let flags =
                    format!("--provider={provider} --platform={platform} --language={language}");
                if platform != "none" {
                    combinations.push((platform, format!("{flags} --admin=200001,200002")));
                }
                combinations.push((platform, flags));
            }
        }
    }

    for ((platform, flags), persona) in combinations.iter().zip(personas.iter().cycle()) {
        let line = format!("init {flags} --persona {persona}");
        let words: Vec<_> = line.split(' ').collect();
        run_with(&stage, &words, &variables).await.expect(0, &["base.md"]);
        // `check` runs without the variables, so it must find them in `secrets.env`.
        stage.run(&["check"]).await.expect(0, &["is valid", platform]);
        assert!(!fs::read_to_string(stage.path("claw.yaml")).unwrap().contains("test-key"));
        fs::remove_file(stage.path("claw.yaml")).unwrap();
        _ = fs::remove_file(stage.path("secrets.env"));
        fs::remove_dir_all(stage.path("workspaces")).unwrap();
    }
}

#[tokio::test]
async fn init_overwrites_nothing_and_writes_nothing_that_would_not_work() {
    let stage = without_config().await;
    let read = |name| fs::read_to_string(stage.path(name)).unwrap();
    let url = stage.model.base_url(Api::OpenAi);
    let words = ["init", "--provider", "openai", "--base-url", &url, "--language", "zh"];
    stage.run(&words).await.expect(1, &["请在环境变量中设置 OPENAI_API_KEY"]);
    stage
        .run(&["init", "--provider", "ollama", "--base-url", "nowhere"])
        .await
        .expect(2, &["base_url"]);
    assert_eq!(fs::read_dir(stage.path("")).unwrap().count(), 0);

    let output =
        run_with(&stage, &words, &[("OPENAI_API_KEY", stand_in::KEY)]).await.expect(0, &[]);
    assert!(!(output.out + &output.err).contains(stand_in::KEY));
    let mode = fs::metadata(stage.path("secrets.env")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    stage.run(&["chat", "-m", "say hi"]).await.expect(0, &["re hi"]);
    assert!(stage.model.received(1).await.body.to_string().contains("助手"));

    let files = ["claw.yaml", "secrets.env", "workspaces/main/persona/base.md"];
    let before = files.map(read);
    stage.run(&["init"]).await.expect(1, &["已存在"]);
    assert_eq!(files.map(read), before);
    fs::remove_file(stage.path("claw.yaml")).unwrap();
    let other = [("OPENAI_API_KEY", "test-other"), KEYS[0]];
    run_with(&stage, &["init", "--platform", "onebot"], &other).await.expect(0, &["Kept"]);
    assert_eq!(read(files[1]), format!("{}ONEBOT_TOKEN='test-key'\n", before[1]));
    assert_eq!(read(files[2]), before[2]);
}

#[tokio::test]
async fn init_makes_a_named_companion_or_a_team_and_ends_with_the_platform_s_steps() {
    for (kind, file, checked) in [
        ("companion", "main/persona/world.md", "main"),
        ("team", "backend/persona/base.md", "frontend"),
    ] {
        let stage = without_config().await;
        stage.run(&["init", "--kind", kind]).await.expect(1, &["need tools"]);
        let url = stage.model.base_url(Api::OpenAi);
        let words =
            ["init", "--kind", kind, "--name", "小研: #1", "--base-url", &url, "--platform=onebot"];
        let ended = run_with(&stage, &words, &[("OPENAI_API_KEY", stand_in::KEY), KEYS[0]]).await;
        let ended = ended
            .expect(0, &["ws://127.0.0.1:6700/ws", "ONEBOT_TOKEN in", "add a WebSocket client"]);
        assert!(!ended.out.contains("docs/") && !ended.out.contains(KEYS[0].1));
        assert!(stage.path("workspaces").join(file).exists());
        stage.run(&["check"]).await.expect(0, &["is valid", checked]);
        stage.run(&["chat", "-m", "say hi"]).await.expect(0, &["re hi"]);
        let request = stage.model.received(1).await;
        assert!(request.text().contains("小研: #1"));
        assert_eq!(request.tools().contains(&"delegate"), kind == "team");
    }
}

fn test_server() -> serde_json::Value {
    json!({ "command": "/bin/sh", "args": [MCP_SERVER], "cwd": ".", "env": { "PATH": "/usr/bin:/bin" } })
}

#[tokio::test]
async fn doctor_tries_everything_with_or_without_a_gateway() {
    let mut stage = Stage::in_mode(Mode::Forward).await;
    let server = test_server();
    stage.config["tools"] = json!({ "mcp_servers": { "test": server }, "exec": { "sandbox": cfg!(target_os = "linux") } });
    stage.save();
    let good = [
        "ok   model test/model",
        "ok   account onebot:default",
        "ok   MCP server test",
        "ok   sandbox",
    ];
    assert!(!stage.run(&["doctor"]).await.expect(0, &good).out.contains('\u{1b}'));
    assert!(!stage.path("data").exists());

    let _gateway = stage.start().await;
    // A turn waits for the servers that are starting.
    stage.run(&["chat", "-m", "hi"]).await.expect(0, &[]);
    stage.run(&["doctor"]).await.expect(0, &good).expect(0, &["ok   gateway"]);
}

#[tokio::test]
async fn check_and_doctor_name_what_an_agent_cannot_use() {
    let mut stage = Stage::in_mode(Mode::Forward).await;
    let more: Vec<_> = (0..130).map(|number| format!("t{number}")).collect();
    let gone = json!({ "command": "test-gone", "env": { "PATH": "/usr/bin:/bin" } });
    let many = json!({ "command": "sh", "args": [MCP_SERVER], "cwd": ".", "env": { "MORE": more.join(" ") } });
    stage.config["tools"] = json!({ "mcp_servers": { "many": many, "gone": gone } });
    stage.config["agents"]["list"] =
        json!([{ "id": "main", "workspace": "home", "world": { "enabled": true } }]);
    stage.save();
    for (path, content) in [
        ("home/persona/world.md", &b"TODO: where she lives"[..]),
        ("home/skills/tea/SKILL.md", b"---\ndescription: [tea\n---"),
        ("home/memory/MEMORY.md", b"\xc4\xe3\xba\xc3"),
    ] {
        fs::create_dir_all(stage.path(path).parent().unwrap()).unwrap();
        fs::write(stage.path(path), content).unwrap();
    }
    let named = ["world.md:1", "tea/SKILL.md", "MEMORY.md: line 1", "test-gone"];
    let warnings = stage.run(&["check"]).await.expect(0, &["see the warnings"]).err;
    assert!(named.iter().all(|name| warnings.contains(name)), "{warnings}");

    let marked = ["FAIL world main", "FAIL workspace main", "warn preset admin", "mcp_many_greet2"];
    stage.run(&["doctor"]).await.expect(1, &named).expect(1, &marked);
    let gateway = stage.start().await;
    gateway.err.says("an MCP server is up").await;
    stage.run(&["doctor"]).await.expect(1, &marked);
}

#[tokio::test]
async fn doctor_says_how_to_fix_each_failure() {
    let mut stage = Stage::in_mode(Mode::Forward).await;
    stage.config["channels"]["onebot"]["access_token"] = "test-wrong".into();
    stage.config["tools"] = json!({ "mcp_servers": { "gone": { "command": "./gone" } } });
    stage.save();
    fs::write(stage.path("secrets.env"), "").unwrap();
    fs::set_permissions(stage.path("secrets.env"), fs::Permissions::from_mode(0o644)).unwrap();
    stage.model.answer_with(|_| Reply::error(401, "invalid_api_key", stand_in::KEY));
    let ended = stage.run(&["doctor", "--timeout", "3"]).await;
    let ended =
        ended.expect(1, &["FAIL model", "FAIL account", "FAIL MCP server gone", "FAIL secrets"]);
    let ended = ended
        .expect(1, &["providers.test", "channels.onebot", "tools.mcp_servers.gone", "chmod 600"]);
    assert!(!ended.out.contains(stand_in::KEY) && !ended.out.contains("test-wrong"));
}

#[tokio::test]
async fn doctor_sends_the_agents_real_request_and_fails_on_any_refused_part() {
    let mut stage = Stage::in_mode(Mode::Forward).await;
    stage.config["agents"]["defaults"]["temperature"] = 0.1.into();
    stage.config["tools"] =
        json!({ "mcp_servers": { "test": test_server() }, "exec": { "sandbox": false } });
    stage.save();
    for (field, refusal, named) in [
        ("temperature", "only a temperature of 1 is allowed", "`temperature`"),
        ("tools", "this model does not support tools", "all tools"),
        ("tools", "E_4417", "E_4417"),
    ] {
        stage.model.answer_with(move |request| {
            if request.body[field].is_null() {
                Reply::text("OK")
            } else {
                Reply::error(400, "invalid_request_error", refusal)
            }
        });
        stage.run(&["doctor"]).await.expect(1, &["FAIL model test/model", named]);
    }
    let request = stage.model.received(1).await;
    assert!(request.tools().contains(&"execute"));
    assert!(request.tools().iter().any(|name| name.starts_with("mcp_test_")));

    stage.model.answer_with(|_| Reply::call("write_file", json!({ "path": "a", "content": "b" })));
    stage.run(&["doctor"]).await.expect(0, &["ok   model test/model"]);
    assert!(stage.model.requests().iter().all(|request| !request.follows_tool()));
}

#[tokio::test]
async fn completions_know_the_commands() {
    let stage = Stage::new().await;
    for shell in ["bash", "zsh", "fish", "powershell"] {
        stage.run(&["completions", shell]).await.expect(0, &["doctor", "keys-only"]);
    }
}

#[tokio::test]
async fn doctor_and_config_errors_speak_the_language_of_the_config_or_else_of_the_locale() {
    let stage = without_config().await;
    let url = stage.model.base_url(Api::OpenAi);
    let words = ["init", "--provider", "openai", "--base-url", &url, "--language", "zh"];
    run_with(&stage, &words, &[("OPENAI_API_KEY", "test-wrong")])
        .await
        .expect(0, &["已写入", "下一步"]);
    stage
        .run(&["doctor"])
        .await
        .expect(1, &["存储：还没有存储任何内容", "解决办法：把有效的密钥写入"]);

    let chinese = [("LANG", "zh_CN.UTF-8")];
    fs::write(stage.path("claw.yaml"), "gateway:\n  listen：x\n").unwrap();
    run_with(&stage, &["check"], &chinese)
        .await
        .expect(2, &["claw.yaml:1: gateway: 键后面用了全角冒号"]);
    fs::write(stage.path("claw.yaml"), "gateway: { language: en, lisen: x }\n").unwrap();
    run_with(&stage, &["check"], &chinese).await.expect(2, &["did you mean `listen`?"]);
}
