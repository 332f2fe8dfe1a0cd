//! The gateway's sentences in English.

use super::Notice;

pub(super) fn say(notice: Notice<'_>) -> String {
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
/pause and /resume let an admin take a chat over, and hand it back
/drafts lists, for an admin in private, the replies that wait for review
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
        Notice::AdminCodeReceived => "I have your code. Please confirm it in the console.".into(),
        Notice::Encrypted => {
            "This chat is encrypted, so I cannot read it. Please talk to me in one that is not."
                .into()
        }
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
        Notice::WaitingForModel { minutes } => format!(
            "I cannot reach my model just now. Your messages are kept, and I will answer them if it is back within {minutes} min."
        ),
        Notice::Outage { agent, models, class, waiting } => format!(
            "Agent {agent} gets no answer from {models} ({class}). Messages that are waiting for it: {waiting}. `claw status` has the error."
        ),
        Notice::CommandIsForAdmins => "Only an admin can do that.".into(),
        Notice::OnlyInPrivate => "Send me that in private.".into(),
        Notice::NotAnAddress => "Name the chat as group:ID or private:ID.".into(),
        Notice::TakenOver(chat) => format!("I stay silent in {} until /resume.", chat.chat),
        Notice::HandedBack(chat) => format!("I answer in {} again.", chat.chat),
        Notice::IsPaused => "This chat is paused.".into(),
        Notice::IsNotPaused => "That chat is not paused.".into(),
        Notice::NewDraft { id, chat, asked, text } => format!(
            "Draft {id} for {chat}\n{asked}\n\n{text}\n\nReply to this with /send, /send YOUR OWN TEXT or /drop. Or write /send {id}."
        ),
        Notice::DraftIsClosed(id) => format!("Draft {id} no longer waits for review."),
        Notice::NoDrafts => "No draft is waiting.".into(),
        Notice::MoreDrafts(count) => format!("There are {count} more."),
        Notice::NoSuchDraft => "That draft is not waiting. /drafts lists those that are.".into(),
        Notice::DraftIsSent => "It is being sent.".into(),
        Notice::DraftIsDropped => "It is dropped.".into(),
    }
}
