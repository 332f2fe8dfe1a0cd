//! The methods other than `getUpdates`.

use serde_json::{Value, json};

use super::{PERSON, Post, State, me, person, text};

/// Every reaction that Telegram allows.
const REACTIONS: &str = "👍 👎 ❤ 🔥 🥰 👏 😁 🤔 🤯 😱 🤬 😢 🎉 🤩 🤮 💩 🙏 👌 🕊 🤡 🥱 🥴 😍 🐳 ❤\u{200d}🔥 🌚 🌭 💯 🤣 ⚡ 🍌 🏆 💔 🤨 😐 🍓 🍾 \
    💋 🖕 😈 😴 😭 🤓 👻 👨\u{200d}💻 👀 🎃 🙈 😇 😨 🤝 ✍ 🤗 🫡 🎅 🎄 ☃ 💅 🤪 🗿 🆒 💘 🙉 🦄 😘 💊 🙊 😎 👾 🤷\u{200d}♂ 🤷 🤷\u{200d}♀ 😡";

/// An error response of the Bot API.
pub(super) struct Refusal {
    pub code: u16,
    pub description: String,
    pub parameters: Value,
}

impl Refusal {
    pub(super) fn new(code: u16, description: &str) -> Self {
        Self { code, description: description.into(), parameters: json!({}) }
    }

    pub(super) fn bad(why: &str) -> Self {
        Self::new(400, &format!("Bad Request: {why}"))
    }
}

pub(super) fn call(
    state: &mut State,
    bot: i64,
    method: &str,
    arguments: Value,
    file: Option<Vec<u8>>,
) -> Result<Value, Refusal> {
    match method {
        "getMe" => return Ok(me(bot)),
        "answerCallbackQuery" => {
            return require(arguments["callback_query_id"].is_string(), "query ID is invalid");
        }
        "getFile" => {
            let id = arguments["file_id"]
                .as_str()
                .filter(|id| state.files.contains_key(*id))
                .ok_or(Refusal::bad("invalid file_id"))?;
            return Ok(
                json!({ "file_id": id, "file_unique_id": id, "file_path": format!("documents/{id}") }),
            );
        }
        _ => {}
    }
    let chat = arguments["chat_id"].as_i64().ok_or(Refusal::bad("chat not found"))?;
    if let Some(new) = state.migrations.get(&chat) {
        let refusal = Refusal::bad("group chat was upgraded to a supergroup chat");
        return Err(Refusal { parameters: json!({ "migrate_to_chat_id": new }), ..refusal });
    }
    require(arguments["message_thread_id"] != 1, "message thread not found")?;
    let rows = arguments["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let mut data_sizes = rows
        .filter_map(Value::as_array)
        .flatten()
        .map(|button| button["callback_data"].as_str().map_or(0, str::len));
    require(data_sizes.all(|bytes| (1..=64).contains(&bytes)), "BUTTON_DATA_INVALID")?;
    let own_post = state.posts.iter().position(|post| {
        (post.bot, post.chat) == (bot, chat) && arguments["message_id"] == post.id
    });
    let mut post = Post { bot, chat, id: state.next_id(), ..Post::default() };
    match method {
        "getChat" if chat < 0 => {
            return Ok(json!({ "id": chat, "type": "group", "title": "Tea Club" }));
        }
        "getChatMember" => {
            require(arguments["user_id"] == PERSON, "member not found")?;
            return Ok(json!({ "status": "member", "user": person() }));
        }
        "sendVoice" => {
            require(arguments["voice"].is_string(), "there is no voice in the request")?;
            post.attachment = Some(
                file.filter(|bytes| !bytes.is_empty())
                    .ok_or(Refusal::bad("file must be non-empty"))?,
            );
        }
        "sendChatAction" => {
            return require(arguments["action"] == "typing", "wrong parameter action in request");
        }
        "setMessageReaction" => {
            let chosen = arguments["reaction"].as_array().map_or(&[][..], Vec::as_slice);
            let is_allowed =
                |reaction: &Value| REACTIONS.split(' ').any(|emoji| reaction["emoji"] == emoji);
            return require(chosen.len() <= 1 && chosen.iter().all(is_allowed), "REACTION_INVALID");
        }
        "deleteMessage" => {
            state.posts.remove(own_post.ok_or(Refusal::bad("message to delete not found"))?);
            return Ok(true.into());
        }
        "editMessageText" => {
            let old = own_post
                .and_then(|index| state.posts.get_mut(index))
                .ok_or(Refusal::bad("message to edit not found"))?;
            let differs =
                ["text", "reply_markup"].iter().any(|key| old.arguments[key] != arguments[key]);
            require(differs, "message is not modified")?;
            // Telegram words this refusal differently for an edit.
            (old.text, old.pings) = text::read(&arguments).map_err(|refusal| {
                let is_too_long = refusal.description.contains("too long");
                if is_too_long { Refusal::bad("MESSAGE_TOO_LONG") } else { refusal }
            })?;
            // An edit leaves a message in its topic.
            let topic = old.arguments.get("message_thread_id").cloned();
            old.arguments = arguments;
            if let Some(topic) = topic {
                old.arguments["message_thread_id"] = topic;
            }
            return Ok(old.message());
        }
        "editMessageReplyMarkup" => {
            let old = own_post
                .and_then(|index| state.posts.get_mut(index))
                .ok_or(Refusal::bad("message to edit not found"))?;
            let markup = &arguments["reply_markup"];
            require(old.arguments["reply_markup"] != *markup, "message is not modified")?;
            old.arguments["reply_markup"] = markup.clone();
            return Ok(old.message());
        }
        "sendMessage" => (post.text, post.pings) = text::read(&arguments)?,
        "sendPhoto" => {
            let is_image =
                |bytes: &Vec<u8>| bytes.starts_with(b"\x89PNG") || bytes.starts_with(b"\xff\xd8");
            post.attachment =
                Some(file.filter(is_image).ok_or(Refusal::bad("IMAGE_PROCESS_FAILED"))?);
        }
        "sendAnimation" => {
            require(arguments["animation"].is_string(), "there is no animation in the request")?;
            let gif = file.filter(|bytes| bytes.starts_with(b"GIF8"));
            post.attachment = Some(gif.ok_or(Refusal::bad("wrong type of the animation"))?);
        }
        "sendDocument" => {
            post.attachment = Some(
                file.filter(|bytes| !bytes.is_empty())
                    .ok_or(Refusal::bad("file must be non-empty"))?,
            )
        }
        _ => return Err(Refusal::new(404, "Not Found")),
    }
    post.arguments = arguments;
    let message = post.message();
    state.posts.push(post);
    Ok(message)
}

/// Returns the API's `true` if `condition` holds, and otherwise a 400 with this description.
fn require(condition: bool, otherwise: &str) -> Result<Value, Refusal> {
    if condition { Ok(true.into()) } else { Err(Refusal::bad(otherwise)) }
}
