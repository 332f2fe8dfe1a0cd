//! Tool calls with the mistakes that models commonly make, and more tools than a request can hold.

use claw_protocol::transcript::Entry;
use claw_testkit::{Reply, Stage};
use serde_json::json;

use crate::Probe;

#[tokio::test(start_paused = true)]
async fn a_blank_optional_argument_is_an_absent_one() {
    let stage = Stage::start(|_| ()).await;
    let arguments = json!({"action": "add", "prompt": "drink", "in_s": 600, "at": "", "expr": " ", "timezone": "", "id": null});
    stage.model.call_on("remind", "cron", arguments);
    stage.outcome(stage.private("admin", "remind me").await).await;
    assert!(stage.model.last().newest().starts_with("Added"), "{}", stage.model.last().newest());
}

#[tokio::test(start_paused = true)]
async fn the_options_of_a_question_may_be_a_list() {
    let stage = Stage::start(|_| ()).await;
    let options = json!([{"emoji": "👍", "value": "tea"}, {"emoji": "❌", "value": "coffee"}]);
    stage.model.call_on("ask", "ask", json!({"question": "Which?", "options": options}));
    stage.outcome(stage.private("mei", "ask me").await).await;
    let prompt = &stage.platform.texts()[0];
    assert!(prompt.find("tea").unwrap() < prompt.find("coffee").unwrap(), "{prompt}");
}

#[tokio::test(start_paused = true)]
async fn only_the_third_same_result_in_a_row_gets_a_remark() {
    let stage = Stage::start(|config| Probe::new().offer(config)).await;
    stage.model.script(|asked| {
        match ["a", "a", "b", "a", "a", "a", "a"].get(asked.entries.len() / 2) {
            Some(word) => Reply::call("probe", json!({"say": word})),
            None => "ok".into(),
        }
    });
    stage.outcome(stage.private("mei", "go").await).await;
    let entries = stage.model.last().entries;
    let results = entries.iter().filter(|entry| matches!(entry, Entry::Tool(_)));
    let remarks: Vec<_> =
        results.map(|result| result.text().contains("three times running")).collect();
    assert_eq!(remarks, [false, false, false, false, false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn tools_past_the_limit_on_number_or_size_are_found_by_searching() {
    for (count, description, context_tokens) in
        [(200, "Short.".to_owned(), 128_000), (40, "Long. ".repeat(500), 16_000)]
    {
        let wanted = Probe::named("walrus_feed", &format!("Feeds the walrus. {description}"));
        let stage = Stage::start(|config| {
            config.agents[0].settings.context_tokens = context_tokens;
            config
                .tools
                .extend((0..count).map(|n| Probe::named(&format!("other_{n}"), &description) as _));
            config.tools.push(wanted.clone());
        })
        .await;
        stage.model.script(|asked| {
            if !asked.tools.iter().any(|name| name == "walrus_feed") {
                Reply::call("find_tools", json!({"query": "Walrus"}))
            } else if asked.newest() == "done" {
                "ok".into()
            } else {
                Reply::call("walrus_feed", "{}")
            }
        });
        let message = stage.private("admin", &format!("feed it {}", "now ".repeat(500))).await;
        assert_eq!(stage.outcome(message.clone()).await, "replied");
        assert_eq!(wanted.runs(), 1);
        let requests = stage.model.requests();
        assert_eq!(requests.len(), 3);
        for asked in &requests {
            assert!(asked.tools.len() <= 128.min(count));
            assert!(!asked.entries[0].text().contains("cut"));
        }
        assert!(
            format!("{:?}", stage.explain(&message).await).contains("too many for one request")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn searching_finds_no_tool_that_the_turn_may_not_use() {
    let stage =
        Stage::start(|config| config.tools.push(Probe::named("walrus_feed", "Feeds."))).await;
    for query in ["walrus", ""] {
        stage.model.call_on("look", "find_tools", json!({"query": query}));
        stage.outcome(stage.private("mei", &format!("look {}", query.len())).await).await;
        let result = stage.model.last().newest();
        assert!(result.contains("recall"), "{result}");
        assert!(!result.contains("walrus_feed"), "{result}");
    }
}
