//! The two APIs and the session webhook.

use claw_adapter::stand_in::{IntoResponse as _, Request, Response, StatusCode, json_response};
use serde_json::{Value, json};

use super::{Fault, GROUP, MESSAGES_TOPIC, PERSON, Post, SECRET, State};

type Answer = Result<Value, (u16, &'static str)>;

const INVALID: (u16, &str) = (400, "invalidParameter");

impl State {
    pub(super) fn respond(&mut self, request: &Request) -> Response {
        let path = request.uri.path();
        let token = request.header("x-acs-dingtalk-access-token");
        if request.method == "GET" {
            let file = path
                .strip_prefix("/files/")
                .and_then(|code| self.files.get(code))
                .filter(|_| token.is_empty());
            return file.cloned().ok_or(StatusCode::NOT_FOUND).into_response();
        }
        let body = request.json().unwrap_or_default();
        let query = |key| request.field(key).unwrap_or_default();
        let answer = match path {
            _ if self.fault == Some(Fault::Outage) => Err((503, "ServiceUnavailable")),
            "/v1.0/gateway/connections/open" if request.header("accept") != "application/json" => {
                return "<Result/>".into_response();
            }
            "/v1.0/gateway/connections/open" => self.open(&body),
            "/v1.0/oauth2/accessToken" => {
                self.sign_in(&body["appKey"], &body["appSecret"]).map(|app| {
                    let token = self.new_id("test-token");
                    self.tokens.insert(token.clone(), app);
                    json!({ "accessToken": token, "expireIn": 7200 })
                })
            }
            "/robot/sendBySession" if request.body.len() > 20_000 => errcode(460_101),
            "/robot/sendBySession" => self.webhook(&query("session"), &body),
            "/media/upload" if !self.tokens.contains_key(&query("access_token")) => errcode(40_014),
            "/media/upload" => match request.part("type").zip(request.part("media")) {
                Some((kind, file)) if kind.bytes == b"voice" && file.bytes.len() > 2 << 20 => {
                    errcode(40_006)
                }
                Some((kind, file)) if kind.bytes == b"image" && file.bytes.starts_with(b"RIFF") => {
                    errcode(40_005)
                }
                Some((kind, file)) if file.file_name.is_some() => {
                    let id = self.add_file(file.bytes.clone());
                    if kind.bytes == b"voice" {
                        self.voices.push(id.clone());
                    }
                    Ok(json!({ "errcode": 0, "media_id": id }))
                }
                _ => errcode(40_004),
            },
            _ => self.robot(path, token, &body),
        };
        match answer {
            Ok(body) => json_response(200, &body),
            Err((status, code)) => {
                json_response(status, &json!({ "code": code, "message": "refused" }))
            }
        }
    }

    /// Checks an app's credentials, and returns its Client ID.
    fn sign_in(&self, app: &Value, secret: &Value) -> Result<String, (u16, &'static str)> {
        self.apps
            .iter()
            .find(|known| app == *known && secret == SECRET)
            .cloned()
            .ok_or((401, "authFailed"))
    }

    /// Issues a ticket for a Stream connection.
    fn open(&mut self, body: &Value) -> Answer {
        let app = self.sign_in(&body["clientId"], &body["clientSecret"])?;
        let wanted = json!({ "type": "CALLBACK", "topic": MESSAGES_TOPIC });
        body["subscriptions"].as_array().filter(|all| all.contains(&wanted)).ok_or(INVALID)?;
        // The ticket has characters that need URL encoding, so a client that does not encode it is refused.
        let ticket = self.new_id("test+ticket/");
        self.sockets.issue(&ticket, &app);
        Ok(json!({ "endpoint": self.endpoint, "ticket": ticket }))
    }

    /// Handles a post to a session webhook.
    fn webhook(&mut self, session: &str, body: &Value) -> Answer {
        let Some((app, chat)) = self.sessions.get(session).cloned() else {
            return errcode(300_001);
        };
        let kind = body["msgtype"].as_str().unwrap_or_default();
        let Some(mut post) = self.read(app, chat, kind, &body[kind]) else {
            return errcode(400_105);
        };
        post.pings = body["at"]["isAtAll"] == true
            || body["at"]["atUserIds"].as_array().is_some_and(|ids| !ids.is_empty());
        match self.fault {
            Some(Fault::RateLimit) => errcode(130_101),
            // An error that repeats the secret, which a client must not pass on.
            Some(Fault::Refusal) => {
                Ok(json!({ "errcode": 400_102, "errmsg": format!("no robot for {session}") }))
            }
            _ => self.publish(post).and(errcode(0)),
        }
    }

    /// Handles a call to the robot API.
    fn robot(&mut self, path: &str, token: &str, body: &Value) -> Answer {
        let app = self.tokens.get(token).cloned().ok_or((401, "InvalidAuthentication"))?;
        if body["robotCode"] != app {
            return Err((400, "invalidParameter.robotCode.notExsit"));
        }
        let chat = match path.strip_prefix("/v1.0/robot/").unwrap_or_default() {
            "messageFiles/download" => {
                let code = body["downloadCode"]
                    .as_str()
                    .filter(|code| self.files.contains_key(*code))
                    .ok_or(INVALID)?;
                return Ok(json!({ "downloadUrl": format!("{}/files/{code}", self.url) }));
            }
            "groupMessages/send" if body["openConversationId"] == GROUP => GROUP,
            "oToMessages/batchSend" if body["userIds"] == json!([PERSON]) => PERSON,
            "oToMessages/batchSend" => {
                return Ok(
                    json!({ "processQueryKey": "none", "invalidStaffIdList": body["userIds"] }),
                );
            }
            _ => return Err(INVALID),
        };
        let param = body["msgParam"].as_str().ok_or(INVALID)?;
        if param.len() > 15_000 {
            return Err((400, "invalidParameter.msgParam.tooLong"));
        }
        let kind = match body["msgKey"].as_str() {
            Some("sampleText") => "text",
            Some("sampleMarkdown") => "markdown",
            Some(key @ ("sampleImageMsg" | "sampleFile" | "sampleAudio")) => key,
            _ => return Err(INVALID),
        };
        let mut post = self
            .read(app, chat.into(), kind, &serde_json::from_str(param).unwrap_or_default())
            .ok_or(INVALID)?;
        let key = self.new_id("key");
        post.key = Some(key.clone());
        match self.fault {
            Some(Fault::RateLimit) if chat == PERSON => {
                Ok(json!({ "processQueryKey": key, "flowControlledStaffIdList": [PERSON] }))
            }
            Some(Fault::RateLimit) => Err((400, "send.too.fast")),
            Some(Fault::Refusal) => Err((400, "robot.oto.notExist")),
            Some(Fault::NoPermission) => {
                Err((403, "Forbidden.AccessDenied.AccessTokenPermissionDenied"))
            }
            _ => self.publish(post).map(|()| json!({ "processQueryKey": key })),
        }
    }

    /// Returns what a message of the type `kind` would show, or `None` if it is not valid.
    fn read(&self, app: String, chat: String, kind: &str, param: &Value) -> Option<Post> {
        let field = |key: &str| param[key].as_str().filter(|text| !text.is_empty());
        let file = |key| self.files.get(field(key)?).cloned();
        let (text, attachment) = match kind {
            "text" => (field("content")?, None),
            "markdown" if self.fault != Some(Fault::NoMarkdown) => {
                (field("title").and(field("text"))?, None)
            }
            "sampleImageMsg" => ("", Some(file("photoURL")?)),
            "sampleFile" => (field("fileType").and(field("fileName"))?, Some(file("mediaId")?)),
            "sampleAudio" if self.voices.iter().any(|id| param["mediaId"] == *id) => {
                (field("duration").and(Some(""))?, Some(file("mediaId")?))
            }
            _ => return None,
        };
        Some(Post {
            app,
            chat,
            key: None,
            text: text.into(),
            is_markdown: kind == "markdown",
            pings: false,
            attachment,
            voice_ms: field("duration").and_then(|digits| digits.parse().ok()),
        })
    }

    fn publish(&mut self, post: Post) -> Result<(), (u16, &'static str)> {
        self.posts.push(post);
        if self.fault == Some(Fault::LostReceipt) { Err((500, "system.error")) } else { Ok(()) }
    }
}

fn errcode(code: u32) -> Answer {
    Ok(json!({ "errcode": code, "errmsg": if code == 0 { "ok" } else { "refused" } }))
}
