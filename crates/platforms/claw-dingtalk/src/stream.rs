//! Receiving in Stream mode: turning frames into events, and acknowledging each message once it is stored.

use claw_adapter::{Disconnect, Flow, Intake};
use claw_protocol::adapter::{
    BadInput,
    json::{Lenient as _, parse},
};
use claw_transport::ws::{self, Sender, Socket, SocketOptions};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Api, required},
    content,
    limits::FRAME_BYTES,
    message::RobotMessage,
};

/// The topic of robot messages.
pub(crate) const MESSAGES_TOPIC: &str = "/v1.0/im/bot/messages/get";
/// The `data` of an acknowledgement that has nothing to report.
const NO_RESPONSE: &str = r#"{"response":null}"#;

/// What is needed to acknowledge a frame on the connection that delivered it.
struct Receipt {
    socket: Sender,
    frame_id: String,
}

/// Opens a connection. A ticket works only once, so each attempt asks for a new one.
pub(crate) async fn connect(api: &Api) -> Result<Socket, Disconnect> {
    let body = json!({
        "clientId": api.app.client_id,
        "clientSecret": api.app.secret.expose(),
        "ua": concat!("claw-sdk-rust/", env!("CARGO_PKG_VERSION")),
        "subscriptions": [{ "type": "CALLBACK", "topic": MESSAGES_TOPIC }],
    });
    let answer = api.sign_in("/v1.0/gateway/connections/open", &body).await?;
    let mut url = ws::parse_url(required(&answer, "endpoint")?)?;
    url.query_pairs_mut().append_pair("ticket", required(&answer, "ticket")?);
    let options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
    Ok(ws::connect(&api.app.http, url.as_str(), &[], options).await?)
}

impl Account {
    pub(crate) fn handle_frame(&self, intake: &Intake<'_>, frame: &[u8], socket: &Sender) -> Flow {
        let Some(frame) = parse(frame).filter(Value::is_object) else {
            intake.inbox().bad_input(BadInput::Malformed, "a frame is not a Stream frame");
            return Flow::Continue;
        };
        let headers = &frame["headers"];
        let receipt =
            Receipt { socket: socket.clone(), frame_id: headers["messageId"].text().into() };
        match (&*frame["type"].text(), &*headers["topic"].text()) {
            (_, MESSAGES_TOPIC) => self.message(intake, &content::decoded(&frame["data"]), receipt),
            ("SYSTEM", "ping") => receipt.send(200, &frame["data"].text()),
            ("SYSTEM", "disconnect") => return Flow::Replace,
            ("SYSTEM", _) => {}
            (kind, topic) => {
                let detail = format!("a {kind:.20} frame on {topic:.80}");
                intake.inbox().bad_input(BadInput::Unknown, &detail);
                receipt.send(404, NO_RESPONSE);
            }
        }
        Flow::Continue
    }

    /// Takes a robot message in, and remembers its session webhook.
    fn message(&self, intake: &Intake<'_>, data: &Value, receipt: Receipt) {
        let Some((event, webhook)) = RobotMessage(data).read(&self.id, &self.bot) else {
            intake
                .inbox()
                .bad_input(BadInput::Malformed, "a robot message lacks its id, chat or sender");
            return receipt.send(500, NO_RESPONSE);
        };
        self.names.remember(&event, data);
        if let Some((url, expires)) = webhook
            && !self.webhooks.remember(&event.address.chat, url.expose(), expires)
        {
            let detail = "a session webhook is neither at DingTalk nor at api_base or oapi_base, and is not used";
            intake.inbox().bad_input(BadInput::Malformed, detail);
        }
        intake.push(event, move || receipt.send(200, NO_RESPONSE));
    }
}

impl Receipt {
    fn send(&self, code: u16, data: &str) {
        let message = if code == 200 { "OK" } else { "not handled" };
        let headers = json!({ "messageId": self.frame_id, "contentType": "application/json" });
        // A lost acknowledgement costs at most a redelivery, which the journal drops.
        let ack = json!({ "code": code, "message": message, "headers": headers, "data": data });
        _ = self.socket.text(ack.to_string());
    }
}
