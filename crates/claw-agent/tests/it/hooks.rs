//! Hooks see, change and stop what passes through a turn, and nothing gets past one that fails.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use claw_agent::{EngineConfig, QueueMode};
use claw_protocol::{
    AgentId, MessageId, Reaction,
    hook::{Hook, HookAction, HookError, HookEvent, MessageAction, OnError},
    tool::Caller,
};
use claw_store::Action;
use claw_testkit::{Reply, Stage};
use serde_json::{Value, json};

use crate::{Probe, echo};

/// Acts on the words in whatever it is shown: it stars `darn`, stops `spam`, and fails on `error`, `panic` and `hang`.
struct Filter {
    event: HookEvent,
    on_error: OnError,
    seen: Mutex<Vec<String>>,
}

impl Filter {
    fn at(event: HookEvent) -> Self {
        Self { event, on_error: OnError::Stop, seen: Mutex::default() }
    }

    async fn decide(&self, text: &str, caller: &Caller) -> Result<HookAction, HookError> {
        assert!(caller.request.is_some());
        self.seen.lock().unwrap().push(text.to_owned());
        assert!(!text.contains("panic"), "the filter was told to");
        if text.contains("hang") {
            std::future::pending::<()>().await;
        }
        if text.contains("error") {
            return Err(HookError::new("the word list is gone"));
        }
        if text.contains("spam") {
            return Ok(HookAction::Stop("junk".into()));
        }
        Ok(HookAction::Replace(text.replace("darn", "d**n")))
    }
}

#[async_trait]
impl Hook for Filter {
    fn handles(&self, event: HookEvent) -> bool {
        event == self.event
    }

    fn applies_to(&self, agent: &AgentId) -> bool {
        agent.as_str() == "main"
    }

    fn on_error(&self) -> OnError {
        self.on_error
    }

    async fn message(&self, text: &str, caller: &Caller) -> Result<MessageAction, HookError> {
        Ok(match self.decide(text, caller).await? {
            _ if text == "/roll" => MessageAction::Reply("A darn 4.".into()),
            HookAction::Replace(text) => MessageAction::Replace(text),
            HookAction::Stop(reason) => MessageAction::Stop(reason),
            _ => MessageAction::Continue,
        })
    }

    async fn before_model(&self, input: &str, caller: &Caller) -> Result<HookAction, HookError> {
        self.decide(input, caller).await
    }

    async fn before_tool(
        &self,
        _: &str,
        arguments: &Value,
        caller: &Caller,
    ) -> Result<HookAction<Value>, HookError> {
        Ok(match self.decide(&arguments.to_string(), caller).await? {
            HookAction::Replace(text) => HookAction::Replace(serde_json::from_str(&text).unwrap()),
            HookAction::Stop(reason) => HookAction::Stop(reason),
            _ => HookAction::Continue,
        })
    }

    async fn after_tool(
        &self,
        _: &str,
        _: &Value,
        result: &str,
        caller: &Caller,
    ) -> Result<HookAction, HookError> {
        self.decide(result, caller).await
    }

    async fn before_send(&self, text: &str, caller: &Caller) -> Result<HookAction, HookError> {
        self.decide(text, caller).await
    }
}

async fn start(filter: Filter, adjust: impl FnOnce(&mut EngineConfig)) -> (Stage, Arc<Filter>) {
    let filter = Arc::new(filter);
    let stage = Stage::start(|config| {
        config.hooks.push(filter.clone());
        adjust(config);
    })
    .await;
    stage.model.script(echo);
    (stage, filter)
}

async fn say(stage: &Stage, text: &str) -> String {
    stage.outcome(stage.private("mei", text).await).await
}

/// Returns the hooks' steps in the record of `message`.
async fn hook_steps(stage: &Stage, message: &MessageId) -> Vec<String> {
    stage.engine.drain().await;
    let steps = stage.explain(message).await.steps.into_iter().map(|step| step.action);
    steps
        .filter(|action| matches!(action, Action::Hook { .. }))
        .map(|step| step.to_string())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_message_is_replaced_answered_or_stopped_before_the_model_sees_it() {
    let (stage, filter) = start(Filter::at(HookEvent::Message), |config| {
        config.hooks.push(Arc::new(Filter::at(HookEvent::BeforeSend)));
    })
    .await;
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot /roll").await).await, "replied");
    assert_eq!(say(&stage, "buy spam").await, "ignored (hook)");
    assert_eq!(say(&stage, "/status").await, "replied");
    assert!(stage.model.requests().is_empty());
    assert_eq!(stage.platform.texts()[0], "A d**n 4.");

    let message = stage.private("mei", "darn it").await;
    let expected = r#"hook Filter at message: replace: "darn it" became "d**n it""#;
    assert_eq!(hook_steps(&stage, &message).await, [expected]);
    say(&stage, "what did I say, was it it?").await;
    let request = stage.model.last().text();
    assert!(request.contains("d**n it") && !request.contains("darn it"), "{request}");
    assert!(!request.contains("spam"), "{request}");
    assert_eq!(filter.seen.lock().unwrap()[..3], ["/roll", "buy spam", "darn it"]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_can_answer_for_an_agent_that_has_no_model() {
    let no_model = |config: &mut EngineConfig| config.agents[0].settings.model = None;
    let (stage, _) = start(Filter::at(HookEvent::Message), no_model).await;
    assert_eq!(say(&stage, "/roll").await, "replied");
    assert_eq!(say(&stage, "hello").await, "failed (no_model)");
}

#[tokio::test(start_paused = true)]
async fn each_collected_message_passes_the_hook_by_itself() {
    let collect = |config: &mut EngineConfig| config.accounts[0].policy.queue = QueueMode::Collect;
    let (stage, _) = start(Filter::at(HookEvent::Message), collect).await;
    stage.model.script(|_| Reply::from("ok").after(5));
    stage.private("mei", "first").await;
    tokio::time::sleep(crate::secs(1)).await;
    let mut messages = Vec::new();
    for text in ["second", "spam", "darn", "/roll"] {
        messages.push(stage.private("mei", text).await);
    }
    let mut outcomes = Vec::new();
    for message in messages.into_iter().skip(1) {
        outcomes.push(stage.outcome(message).await);
    }
    assert_eq!(outcomes, ["ignored (hook)", "merged", "replied"]);
    let request = stage.model.last().text();
    assert!(request.contains("d**n") && !request.contains("spam") && !request.contains("/roll"));
}

#[tokio::test(start_paused = true)]
async fn what_is_kept_from_the_model_is_kept_from_later_requests_too() {
    let probe = Probe::new();
    let (mut stage, _) =
        start(Filter::at(HookEvent::BeforeModel), |config| probe.offer(config)).await;
    assert_eq!(say(&stage, "darn").await, "replied");
    assert_eq!(say(&stage, "spam").await, "ignored (hook)");
    // Only the result has the word, and not the call.
    stage.model.call_on("look", "probe", json!({"say": "arn, d", "times": 2}));
    assert_eq!(say(&stage, "look again").await, "replied");
    assert_eq!(stage.model.last().newest(), "arn, d**n, d");

    stage.crash(crate::secs(1)).await;
    assert_eq!(say(&stage, "and now?").await, "replied");
    let request = stage.model.last().text();
    assert!(request.contains("arn, d**n, d"), "{request}");
    for asked in stage.model.requests() {
        assert!(!asked.text().contains("darn") && !asked.text().contains("spam"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_overheard_line_that_is_stopped_costs_one_turn() {
    let (stage, _) = start(Filter::at(HookEvent::BeforeModel), |_| ()).await;
    stage.group("g", "lin", "spam").await;
    for expected in ["ignored (hook)", "replied"] {
        assert_eq!(stage.outcome(stage.group("g", "mei", "@bot hello").await).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_is_changed_or_refused_and_the_turn_goes_on() {
    let probe = Probe::new();
    let (stage, _) = start(Filter::at(HookEvent::BeforeTool), |config| probe.offer(config)).await;
    for (word, result) in
        [("darn", "d**n"), ("spam", "error: not run: the hook Filter stopped it: \"junk\"")]
    {
        stage.model.call_on("go", "probe", json!({"say": word}));
        assert_eq!(say(&stage, "go").await, "replied");
        assert_eq!(stage.model.last().newest(), result);
    }
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_runs_exactly_as_it_was_shown() {
    let probe = Probe::new();
    let (stage, filter) = start(Filter::at(HookEvent::BeforeTool), |config| {
        probe.offer(config);
        config.presets.get_mut("member").unwrap().approve.push("probe".into());
    })
    .await;
    stage.model.call_on("go", "probe", json!({"say": "darn"}));
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    let prompt = stage.platform.said("[approval]").await;
    assert!(prompt.draft.text().contains(r#"say: "d**n""#));
    assert_eq!(stage.react("g", "admin", Reaction::new(prompt.id, "✅")).await, "decided");
    stage.engine.drain().await;
    assert!(stage.model.last().newest().ends_with("Its result:\nd**n"));
    assert_eq!(filter.seen.lock().unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn approval_prompts_and_notices_do_not_pass_before_send() {
    let probe = Probe::new();
    let (stage, filter) = start(Filter::at(HookEvent::BeforeSend), |config| {
        probe.offer(config);
        config.presets.get_mut("member").unwrap().approve.push("probe".into());
    })
    .await;
    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from("NO_REPLY"),
        false => Reply::call("probe", json!({"say": "darn"})),
    });
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    assert_eq!(say(&stage, "/help").await, "replied");
    assert!(stage.platform.texts()[0].contains(r#"say: "darn""#));
    assert!(filter.seen.lock().unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_result_is_changed_or_withheld() {
    let probe = Probe::new();
    let (stage, _) = start(Filter::at(HookEvent::AfterTool), |config| probe.offer(config)).await;
    for (word, expected) in [("darn", "d**n"), ("spam", "its result is withheld")] {
        stage.model.call_on("go", "probe", json!({"say": word}));
        assert_eq!(say(&stage, "go").await, "replied");
        let result = stage.model.last().newest();
        assert!(result.contains(expected) && !result.contains(word), "{result}");
    }
}

#[tokio::test(start_paused = true)]
async fn all_of_an_agents_words_pass_before_send() {
    let (stage, _) = start(Filter::at(HookEvent::BeforeSend), |_| ()).await;
    stage.platform.set_previews(true);
    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from("darn last").after(5),
        false => Reply::from("darn beside")
            .and_call("message", json!({"text": "darn message"}))
            .and_call(
                "ask",
                json!({"question": "darn?", "options": {"✅": "darn yes", "❌": "no"}}),
            ),
    });
    assert_eq!(say(&stage, "go").await, "replied");
    let sent = stage.platform.sent();
    assert_eq!(sent.len(), 4);
    for message in &sent {
        assert!(message.draft.text().starts_with("d**n"));
        assert!(!format!("{:?}", message.draft).contains("darn"), "{message:?}");
    }
    assert!(stage.platform.previewed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_stopped_answer_is_not_sent_and_does_not_count_as_said() {
    let (stage, _) = start(Filter::at(HookEvent::BeforeSend), |_| ()).await;
    stage.model.script(|_| "a spam offer");
    let message = stage.private("mei", "hello").await;
    assert_eq!(stage.outcome(message.clone()).await, "ignored (hook)");
    let expected = r#"hook Filter at before_send: stop: "junk", for "a spam offer""#;
    assert_eq!(hook_steps(&stage, &message).await, [expected]);

    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from("NO_REPLY"),
        false => Reply::from("more spam").and_call("recall", json!({"query": "offer"})),
    });
    assert_eq!(say(&stage, "hello again").await, "silent");
    assert!(stage.platform.sent().is_empty());
    assert!(!stage.model.last().text().contains("spam"));
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_fails_anywhere_fails_the_turn_and_only_that_turn() {
    use HookEvent::*;
    for event in [Message, BeforeModel, BeforeTool, AfterTool, BeforeSend] {
        for word in ["error", "panic", "hang"] {
            let probe = Probe::new();
            let (stage, _) = start(Filter::at(event), |config| probe.offer(config)).await;
            stage.model.script(move |asked| match asked.follows_tool() {
                true => Reply::call("message", json!({"text": word})),
                false => Reply::call("probe", json!({"say": word})),
            });
            assert_eq!(say(&stage, word).await, "failed (hook_error)", "{event:?} {word}");
            let [notice] = &stage.platform.texts()[..] else { panic!("{event:?} {word}") };
            assert!(notice.starts_with("Sorry"));

            stage.model.script(|_| "fine");
            assert_eq!(stage.outcome(stage.private("lin", "hello").await).await, "replied");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_may_fail_is_passed_over_and_recorded() {
    let filter = Filter { on_error: OnError::Continue, ..Filter::at(HookEvent::BeforeSend) };
    let (stage, _) = start(filter, |_| ()).await;
    let message = stage.private("mei", "error").await;
    let expected = "hook Filter at before_send: error: the word list is gone";
    assert_eq!(hook_steps(&stage, &message).await, [expected]);
    assert_eq!(stage.platform.texts(), ["echo error"]);
}

#[tokio::test(start_paused = true)]
async fn stop_ends_a_turn_whose_hook_hangs() {
    let (stage, _) = start(Filter::at(HookEvent::Message), |_| ()).await;
    let message = stage.private("mei", "hang").await;
    stage.private("mei", "/stop").await;
    assert_eq!(stage.outcome(message).await, "cancelled");
}

#[tokio::test(start_paused = true)]
async fn an_edit_passes_the_hooks_that_its_message_did() {
    for event in [HookEvent::Message, HookEvent::BeforeModel] {
        for (words, shown) in
            [("darn it", "d**n it"), ("spam", "held back"), ("error", "held back")]
        {
            let stage = Stage::start(|config| config.hooks.push(Arc::new(Filter::at(event)))).await;
            stage.model.script(|_| "ok");
            let id = stage.private("mei", "harmless").await;
            stage.engine.drain().await;
            crate::edit(&stage, claw_protocol::Chat::private("mei"), "mei", &id, words).await;
            stage.outcome(stage.private("mei", "so?").await).await;
            let first = stage.model.last().entries[0].text().to_owned();
            assert!(first.contains(shown) && !first.contains(words), "{event:?}: {first}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_steers_a_turn_passes_the_hooks() {
    for event in [HookEvent::Message, HookEvent::BeforeModel] {
        let stage = Stage::start(|config| {
            config.hooks.push(Arc::new(Filter::at(event)));
            config.accounts[0].policy.queue = QueueMode::Steer;
        })
        .await;
        stage.model.script(|asked| Reply::from(echo(asked)).after(5));
        stage.private("mei", "hello").await;
        stage.model.asked(1).await;
        stage.outcome(stage.private("mei", "darn").await).await;
        assert_eq!(stage.platform.texts(), ["echo d**n"]);
        stage.outcome(stage.private("mei", "so?").await).await;
        assert!(!stage.model.last().text().contains("darn"), "{event:?}");
    }
}
