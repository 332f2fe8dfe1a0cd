//! Calls to the [Bot API](https://core.telegram.org/bots/api).
//!
//! The token is part of every URL, so nothing that this module returns may contain a URL or the token.

use std::{sync::OnceLock, time::Duration};

use claw_adapter::Failure;
use claw_transport::{
    Form, TransportError,
    http::{self, RequestBuilder, read_body, under},
    reqwest::header::{CONTENT_TYPE, HeaderValue},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    limits::{CALL_TIMEOUT, FILE_TIMEOUT, MAX_RESPONSE_BYTES},
    settings::Bot,
};

/// How the code of a refusal starts if the group has become a supergroup. The new id follows.
const MIGRATED: &str = "migrated to ";

pub(crate) struct Api {
    bot: Bot,
    /// A prepared request for each method that has been used, so that later calls need not parse a URL.
    requests: [OnceLock<Box<RequestBuilder>>; Method::COUNT],
}

/// The Bot API methods that the adapter calls.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    AnswerCallbackQuery,
    DeleteMessage,
    EditMessageReplyMarkup,
    EditMessageText,
    GetChat,
    GetChatMember,
    GetFile,
    GetMe,
    GetUpdates,
    SendAnimation,
    SendChatAction,
    SendDocument,
    SendMessage,
    SendPhoto,
    SendVoice,
    SetMessageReaction,
}

#[derive(Deserialize)]
struct SuccessBody<T> {
    result: T,
}

#[derive(Default, Deserialize)]
struct ErrorBody {
    description: Option<String>,
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u32>,
    migrate_to_chat_id: Option<i64>,
}

impl Api {
    pub(crate) fn new(bot: Bot) -> Self {
        Self { bot, requests: Default::default() }
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        arguments: &impl Serialize,
    ) -> Result<T, Failure> {
        self.call_within(CALL_TIMEOUT, method, arguments).await
    }

    pub(crate) async fn call_within<T: DeserializeOwned>(
        &self,
        timeout: Duration,
        method: Method,
        arguments: &impl Serialize,
    ) -> Result<T, Failure> {
        let body =
            serde_json::to_vec(arguments).map_err(|error| Failure::refused(error.to_string()))?;
        let request = self
            .request(method)?
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.execute(request.body(body), timeout).await
    }

    pub(crate) async fn upload<T: DeserializeOwned>(
        &self,
        method: Method,
        form: &Form,
    ) -> Result<T, Failure> {
        self.execute(form.fill(self.request(method)?), FILE_TIMEOUT).await
    }

    pub(crate) async fn download(&self, path: &str, limit: u64) -> Result<Vec<u8>, Failure> {
        let route = format!("file/bot{}/{path}", self.bot.token.expose());
        let url = under(&self.bot.api_base, &route, &[]);
        Ok(self.bot.http.download(url.as_str(), limit, FILE_TIMEOUT).await?)
    }

    fn request(&self, method: Method) -> Result<RequestBuilder, TransportError> {
        let slot = &self.requests[method as usize];
        if let Some(request) = slot.get().and_then(|request| request.try_clone()) {
            return Ok(request);
        }
        let url = under(
            &self.bot.api_base,
            &format!("bot{}/{}", self.bot.token.expose(), method.name()),
            &[],
        );
        let request = self.bot.http.request(http::Method::POST, &url)?;
        if let Some(copy) = request.try_clone() {
            _ = slot.set(Box::new(copy));
        }
        Ok(request)
    }

    async fn execute<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        timeout: Duration,
    ) -> Result<T, Failure> {
        let response = request.timeout(timeout).send().await.map_err(TransportError::from)?;
        let code = response.status().as_u16();
        let body = read_body(response, MAX_RESPONSE_BYTES).await?;
        match code {
            200 => match serde_json::from_slice(&body) {
                Ok(SuccessBody { result }) => Ok(result),
                Err(error) => {
                    // The parser's error may quote the body, so only its redacted text is kept.
                    let cause = self.redact(&error.to_string());
                    let reason = format!("the answer is not the Bot API's: {cause}");
                    Err(TransportError::Broken(reason).into())
                }
            },
            300..500 => Err(self.refusal(code, serde_json::from_slice(&body).unwrap_or_default())),
            _ => Err(TransportError::Status(code).into()),
        }
    }

    fn refusal(&self, code: u16, ErrorBody { description, parameters }: ErrorBody) -> Failure {
        if let Some(chat) = parameters.migrate_to_chat_id {
            return Failure::refused_with(
                format!("{MIGRATED}{chat}"),
                format!("the group has become the supergroup {chat}"),
            );
        }
        let description = self.redact(description.as_deref().unwrap_or("no reason given"));
        let reason = match code {
            429 => {
                return Failure::RateLimited(Duration::from_secs(
                    parameters.retry_after.unwrap_or(1).max(1).into(),
                ));
            }
            401 => "Telegram refuses the token; copy the current one from BotFather",
            404 => "Telegram knows no such bot (404); check the token and api_base",
            409 if description.contains("webhook") => {
                "a webhook is set for this bot, so it cannot poll (409); remove it with the Bot API's deleteWebhook"
            }
            409 => {
                "another poller is running for this bot (409); stop it, or give each program a bot of its own"
            }
            _ => &format!("Telegram answered {code}: {description}"),
        };
        Failure::refused_with(code, reason)
    }

    /// Removes the token from a server's text, and shortens the text.
    ///
    /// A relay may quote the URL with the token's colon escaped or not, so only the secret part after it is matched.
    fn redact(&self, text: &str) -> String {
        let token = self.bot.token.expose();
        let key = token.split_once(':').map_or(token, |(_, key)| key);
        text.replace(key, "***").chars().take(300).collect()
    }
}

impl Method {
    const COUNT: usize = Self::SetMessageReaction as usize + 1;

    fn name(self) -> &'static str {
        match self {
            Self::AnswerCallbackQuery => "answerCallbackQuery",
            Self::DeleteMessage => "deleteMessage",
            Self::EditMessageReplyMarkup => "editMessageReplyMarkup",
            Self::EditMessageText => "editMessageText",
            Self::GetChat => "getChat",
            Self::GetChatMember => "getChatMember",
            Self::GetFile => "getFile",
            Self::GetMe => "getMe",
            Self::GetUpdates => "getUpdates",
            Self::SendAnimation => "sendAnimation",
            Self::SendChatAction => "sendChatAction",
            Self::SendDocument => "sendDocument",
            Self::SendMessage => "sendMessage",
            Self::SendPhoto => "sendPhoto",
            Self::SendVoice => "sendVoice",
            Self::SetMessageReaction => "setMessageReaction",
        }
    }
}

/// Returns whether `failure` is a 400 whose description contains one of `phrases`, which must be in lower case.
pub(crate) fn mentions(failure: &Failure, phrases: &[&str]) -> bool {
    let description = failure.to_string().to_ascii_lowercase();
    failure.code() == "400" && phrases.iter().any(|phrase| description.contains(phrase))
}

/// Returns the id of the supergroup, if `failure` says that its group has become one.
pub(crate) fn migrated_to(failure: &Failure) -> Option<i64> {
    failure.code().strip_prefix(MIGRATED)?.parse().ok()
}
