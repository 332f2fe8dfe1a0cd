//! The sentences that the gateway itself sends to chats, in each language.

use claw_protocol::{Address, UserId};
use claw_store::{Id, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The language of the gateway's own notices in chats.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Language {
    /// English.
    #[default]
    En,
    /// Simplified Chinese.
    Zh,
}

/// A sentence that the gateway sends, with the values that it needs.
#[derive(Clone, Copy)]
pub(crate) enum Notice<'a> {
    Failed { reason: &'a str, request: Id },
    CutOff,
    SentAsFile,
    Help,
    NewConversation,
    Stopped(usize),
    NoAgent,
    Status { agent: &'a str, model: Option<&'a str>, preset: &'a str },
    InWork { messages: usize, tasks: usize, questions: usize },
    Tokens { used: u64, limit: Option<u64> },
    Cost { used: f64, limit: Option<f64> },
    Models { current: &'a str, all: &'a str },
    ModelChosen(&'a str),
    NoSuchModel,
    ModelIsForAdmins,
    WhoAmI { user: &'a UserId, is_admin: bool, chat: &'a Address },
    NoRecord,
    Outcome { request: Id, verdict: &'a Verdict },
    Effort { agent: &'a str, answers: usize, failures: usize, tools: usize },
    SeeMore(Id),
    ForgetInPrivate,
    Forgotten,
    SharedNotesRemain,
    PairingCode(&'a str),
    WantsToRun { agent: &'a str, sender: &'a str, tool: &'a str },
    Approve,
    Deny,
    ApproveForTask,
    HowToAnswer { can_react: bool, code: &'a str, seconds: u64 },
    AdminsOnly,
    OnlyFor(&'a str),
    QuestionExpired(&'a str),
    QuestionClosed(&'a str),
    NotAnAdmin(&'a str),
    NotForYou(&'a str),
    VotersAreNamed,
    ChosenBy { choice: &'a str, name: &'a str },
    StoppedBy(&'a str),
    PollEnded(&'a str),
    NoAnswer,
    WhichQuestion(&'a [String]),
    Repeating,
    Paused { minutes: i64 },
}

impl Language {
    /// Returns the text of `notice` in this language.
    pub(crate) fn say(self, notice: Notice<'_>) -> String {
        match self {
            Self::En => english(notice),
            Self::Zh => chinese(notice),
        }
    }
}

fn english(notice: Notice<'_>) -> String {
    match notice {
        Notice::Failed { reason, request } => {
            let what = match reason {
                "model_error" => "I could not get an answer from the model.",
                "no_model" => "no model is set up for me yet.",
                "tool_limit" => "that took too many steps, so I stopped.",
                "budget" => "today's budget is used up. I can answer again tomorrow.",
                "send_failed" => "my answer could not be delivered.",
                _ => "something went wrong on my side.",
            };
            format!("Sorry, {what} (request {request})")
        }
        Notice::CutOff => "(That answer was cut off at its length limit. Ask me to go on.)".into(),
        Notice::SentAsFile => {
            "(The answer is too long for messages, so all of it follows as a file.)".into()
        }
        Notice::Help => "/new starts an empty conversation
/stop stops what I am doing for you
/status shows my model, tools and use
/model lists the models; with a name, an admin switches this chat to it
/whoami shows your id and this chat's
/why explains what became of your last message, or of the one you reply to
/forget erases what we said in private
/help shows this"
            .into(),
        Notice::NewConversation => "This is a new conversation.".into(),
        Notice::Stopped(0) => "I am not working on anything of yours.".into(),
        Notice::Stopped(1) => "Stopped.".into(),
        Notice::Stopped(count) => format!("Stopped {count} things."),
        Notice::NoAgent => "No agent is set up for this chat.".into(),
        Notice::Status { agent, model, preset } => {
            format!("Agent {agent}, on {}, with the {preset} preset.", model.unwrap_or("no model"))
        }
        Notice::InWork { messages, tasks, questions } => {
            format!("In work here: {messages} messages, {tasks} tasks, {questions} open questions.")
        }
        Notice::Tokens { used, limit: None } => format!("Tokens today: {used}."),
        Notice::Tokens { used, limit: Some(limit) } => format!("Tokens today: {used} of {limit}."),
        Notice::Cost { used, limit: None } => format!("Cost today: {used:.4}."),
        Notice::Cost { used, limit: Some(limit) } => format!("Cost today: {used:.4} of {limit}."),
        Notice::Models { current, all } => format!(
            "This chat uses {current}. An admin can send /model NAME, or /model default. The models are:\n{all}"
        ),
        Notice::ModelChosen(model) => format!("This chat now uses {model}."),
        Notice::NoSuchModel => "There is no such model. ".into(),
        Notice::ModelIsForAdmins => "Only an admin can switch the model.".into(),
        Notice::WhoAmI { user, is_admin, chat } => format!(
            "Your id, for admins: {user}{}\nThis chat, for chats: {}\nIts address, for to: {chat}",
            if is_admin { " (you are one)" } else { "" },
            chat.chat
        ),
        Notice::NoRecord => "I have no record of that message in this chat.".into(),
        Notice::Outcome { request, verdict } => format!("Request {request}: {verdict}."),
        Notice::Effort { agent, answers, failures, tools } => format!(
            " Agent {agent} had {answers} answers and {failures} failures from its model, and made {tools} tool calls."
        ),
        Notice::SeeMore(request) => format!(" The operator can see more with: claw why {request}"),
        Notice::ForgetInPrivate => {
            "Send me /forget in private, and I will erase what we said there.".into()
        }
        Notice::Forgotten => {
            "I have erased this chat's history, files, notes and reminders.".into()
        }
        Notice::SharedNotesRemain => {
            " Notes that I share between chats may still mention it; ask my operator to edit those."
                .into()
        }
        Notice::PairingCode(code) => format!(
            "I only talk to people I know. Give my operator this code within an hour: {code}"
        ),
        Notice::WantsToRun { agent, sender, tool } => {
            format!("{agent}, working for {sender}, wants to run {tool}")
        }
        Notice::Approve => "approve".into(),
        Notice::Deny => "deny".into(),
        Notice::ApproveForTask => "approve for this task".into(),
        Notice::QuestionClosed(code) => {
            format!("Question {code} has ended, so that press did nothing.")
        }
        Notice::NotAnAdmin(code) => {
            format!("Only an admin can answer question {code}, so that press did nothing.")
        }
        Notice::NotForYou(code) => {
            format!("Question {code} is for someone else, so that press did nothing.")
        }
        Notice::VotersAreNamed => " The result names the voters.".into(),
        Notice::ChosenBy { choice, name } => format!("{name} chose {choice}"),
        Notice::StoppedBy(name) => format!("Stopped by {name}."),
        Notice::PollEnded(counts) => format!("The poll has ended: {counts}"),
        Notice::NoAnswer => "No answer came in time.".into(),
        Notice::HowToAnswer { can_react, code, seconds } => {
            let how = if can_react { "React, or reply" } else { "Reply" };
            format!("{how} to this with a number, or send \"{code} 1\", within {seconds} s.")
        }
        Notice::AdminsOnly => " Admins only.".into(),
        Notice::OnlyFor(name) => format!(" For {name} only."),
        Notice::QuestionExpired(code) => {
            format!("Question {code} has expired, so that answer did nothing.")
        }
        Notice::WhichQuestion(ways) => {
            format!("Which question do you mean? Reply to it, or send {}.", ways.join(" or "))
        }
        Notice::Repeating => {
            "I keep getting the same message, so I will not answer it again. Anything else is fine."
                .into()
        }
        Notice::Paused { minutes } => format!(
            "This looks like a loop, so I will not answer that sender here for {minutes} minutes. Commands such as /why still work."
        ),
    }
}

fn chinese(notice: Notice<'_>) -> String {
    match notice {
        Notice::Failed { reason, request } => {
            let what = match reason {
                "model_error" => "模型没有给出回答。",
                "no_model" => "还没有为我配置模型。",
                "tool_limit" => "步骤太多，我先停下了。",
                "budget" => "今天的额度用完了，明天才能继续回答。",
                "send_failed" => "我的回答没能发出去。",
                _ => "我这边出了问题。",
            };
            format!("抱歉，{what}（请求 {request}）")
        }
        Notice::CutOff => "（回答达到长度上限，被截断了。可以让我继续。）".into(),
        Notice::SentAsFile => "（回答太长，完整内容以文件发送。）".into(),
        Notice::Help => "/new 开始新的对话
/stop 停止正在为你做的事
/status 查看我的模型、工具和用量
/model 列出模型；管理员加上名称可以切换这个聊天的模型
/whoami 查看你和这个聊天的 ID
/why 说明你的上一条消息（或你引用的那条）的处理结果
/forget 清除我们的私聊内容
/help 显示本说明"
            .into(),
        Notice::NewConversation => "已开始新的对话。".into(),
        Notice::Stopped(0) => "我现在没有在处理你的事。".into(),
        Notice::Stopped(1) => "已停止。".into(),
        Notice::Stopped(count) => format!("已停止 {count} 件事。"),
        Notice::NoAgent => "这个聊天还没有配置智能体。".into(),
        Notice::Status { agent, model, preset } => {
            format!("智能体 {agent}，模型 {}，预设 {preset}。", model.unwrap_or("未配置"))
        }
        Notice::InWork { messages, tasks, questions } => {
            format!("这里正在处理：{messages} 条消息，{tasks} 个任务，{questions} 个待回答的问题。")
        }
        Notice::Tokens { used, limit: None } => format!("今日 token 用量：{used}。"),
        Notice::Tokens { used, limit: Some(limit) } => {
            format!("今日 token 用量：{used} / {limit}。")
        }
        Notice::Cost { used, limit: None } => format!("今日费用：{used:.4}。"),
        Notice::Cost { used, limit: Some(limit) } => format!("今日费用：{used:.4} / {limit}。"),
        Notice::Models { current, all } => format!(
            "这个聊天正在使用 {current}。管理员可以发送 /model 名称，或 /model default。可用的模型：\n{all}"
        ),
        Notice::ModelChosen(model) => format!("这个聊天已改用 {model}。"),
        Notice::NoSuchModel => "没有这个模型。".into(),
        Notice::ModelIsForAdmins => "只有管理员可以切换模型。".into(),
        Notice::WhoAmI { user, is_admin, chat } => format!(
            "你的 ID（用于 admins）：{user}{}\n这个聊天（用于 chats）：{}\n它的地址（用于 to）：{chat}",
            if is_admin { "（你是管理员）" } else { "" },
            chat.chat
        ),
        Notice::NoRecord => "这个聊天里没有那条消息的记录。".into(),
        Notice::Outcome { request, verdict } => format!("请求 {request}：{verdict}。"),
        Notice::Effort { agent, answers, failures, tools } => format!(
            "智能体 {agent} 的模型回答了 {answers} 次、失败了 {failures} 次，调用工具 {tools} 次。"
        ),
        Notice::SeeMore(request) => format!("管理员可以这样查看详情：claw why {request}"),
        Notice::ForgetInPrivate => "请私聊我发送 /forget，我会清除我们在那里说过的话。".into(),
        Notice::Forgotten => "已清除这个聊天的记录、文件、笔记和提醒。".into(),
        Notice::SharedNotesRemain => {
            "各聊天共用的笔记里可能还有相关内容，可以请管理员修改。".into()
        }
        Notice::PairingCode(code) => {
            format!("我只和认识的人聊天。请在一小时内把这个配对码交给管理员：{code}")
        }
        Notice::WantsToRun { agent, sender, tool } => {
            format!("{agent} 正在为 {sender} 做事，想要运行 {tool}")
        }
        Notice::Approve => "同意".into(),
        Notice::Deny => "拒绝".into(),
        Notice::ApproveForTask => "本任务内都同意".into(),
        Notice::QuestionClosed(code) => format!("问题 {code} 已经结束，这次点击没有生效。"),
        Notice::NotAnAdmin(code) => format!("问题 {code} 只有管理员能回答，这次点击没有生效。"),
        Notice::NotForYou(code) => format!("问题 {code} 是问别人的，这次点击没有生效。"),
        Notice::VotersAreNamed => "本投票为记名投票。".into(),
        Notice::ChosenBy { choice, name } => format!("{name} 选择了 {choice}"),
        Notice::StoppedBy(name) => format!("已由 {name} 停止。"),
        Notice::PollEnded(counts) => format!("投票已结束：{counts}"),
        Notice::NoAnswer => "已超时，没有人回答。".into(),
        Notice::HowToAnswer { can_react, code, seconds } => {
            let how = if can_react { "点表情回应、" } else { "" };
            format!("请在 {seconds} 秒内{how}引用本条回复序号，或发送“{code} 1”。")
        }
        Notice::AdminsOnly => "仅限管理员。".into(),
        Notice::OnlyFor(name) => format!("仅限 {name}。"),
        Notice::QuestionExpired(code) => format!("问题 {code} 已过期，这个回答没有生效。"),
        Notice::WhichQuestion(ways) => {
            format!("你回答的是哪个问题？请引用它回复，或发送 {}。", ways.join(" 或 "))
        }
        Notice::Repeating => "我一直收到同样的消息，就不再回复它了。说点别的就可以继续。".into(),
        Notice::Paused { minutes } => {
            format!(
                "这看起来像是循环，{minutes} 分钟内我不会在这里回复这位发送者。/why 等命令仍然可用。"
            )
        }
    }
}
