//! The gateway's sentences in Simplified Chinese.

use super::Notice;

pub(super) fn say(notice: Notice<'_>) -> String {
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
/pause 和 /resume 供管理员接管聊天、交还聊天
/drafts 供管理员在私聊中查看待审核的回复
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
        Notice::AdminCodeReceived => "验证码已收到，请回到控制台确认。".into(),
        Notice::Encrypted => {
            "这个聊天开启了端到端加密，我读不到这里的消息。请在未加密的聊天里找我。".into()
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
        Notice::WaitingForModel { minutes } => {
            format!(
                "我暂时连不上模型。你的消息已经保存，只要模型在 {minutes} 分钟内恢复，我就会回复。"
            )
        }
        Notice::Outage { agent, models, class, waiting } => {
            format!(
                "智能体 {agent} 调用 {models} 失败（{class}），有 {waiting} 条消息在等待。错误详情见 `claw status`。"
            )
        }
        Notice::CommandIsForAdmins => "只有管理员可以这样做。".into(),
        Notice::OnlyInPrivate => "请私聊我发送这个命令。".into(),
        Notice::NotAnAddress => "请把聊天写成 group:ID 或 private:ID。".into(),
        Notice::TakenOver(chat) => format!("收到 /resume 之前，我不会在 {} 发言。", chat.chat),
        Notice::HandedBack(chat) => format!("我已恢复在 {} 的回复。", chat.chat),
        Notice::IsPaused => "这个聊天已暂停。".into(),
        Notice::IsNotPaused => "那个聊天没有暂停。".into(),
        Notice::NewDraft { id, chat, asked, text } => format!(
            "草稿 {id}，发往 {chat}\n{asked}\n\n{text}\n\n引用本条回复 /send 发送、/send 加上你改好的内容，或 /drop 丢弃。也可以直接发送 /send {id}。"
        ),
        Notice::DraftIsClosed(id) => format!("草稿 {id} 已不再等待审核。"),
        Notice::NoDrafts => "没有待审核的草稿。".into(),
        Notice::MoreDrafts(count) => format!("还有 {count} 条。"),
        Notice::NoSuchDraft => "这条草稿不在待审核之列。发送 /drafts 可以查看。".into(),
        Notice::DraftIsSent => "正在发送。".into(),
        Notice::DraftIsDropped => "已丢弃。".into(),
    }
}
