//! The server's end of the long connection.

use claw_adapter::stand_in::Shared;
use claw_transport::ws::{Admission, Gate, Handshake, Incoming, Refusal, Socket, SocketOptions};
use prost::Message as _;

use super::state::{SERVICE, TenantState};
use crate::frame::{CONTROL, Frame};

pub(super) struct SocketGate(pub Shared<TenantState>);

impl Gate for SocketGate {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        let state = self.0.clone();
        let app = handshake.query("device_id").map(String::from);
        let app = app.filter(|app| state.borrow().apps.contains_key(app));
        let app = app.ok_or_else(|| Refusal::new(403, "unknown device"))?;
        Ok(Admission::new(SocketOptions::default(), move |socket| {
            let sender = socket.sender();
            let task = tokio::spawn(serve(socket, state.clone())).abort_handle();
            state.change(|state| {
                let connected = state.apps.entry(app.clone()).or_default();
                connected.connection = Some((sender, task));
                connected.connections += 1;
                for (index, delivery) in state.deliveries.iter().enumerate() {
                    if delivery.app == app && !delivery.is_acknowledged() {
                        state.push(index);
                    }
                }
            });
        }))
    }
}

async fn serve(mut socket: Socket, state: Shared<TenantState>) {
    while let Ok(Incoming::Message(bytes)) = socket.recv().await {
        let Ok(frame) = Frame::decode(&*bytes) else { break };
        // Refuse a frame that leaves out its required zeros. Such a frame grows when it is encoded again.
        if frame.encoded_len() != bytes.len() || frame.service != SERVICE {
            break;
        }
        if frame.method == CONTROL {
            _ = socket.sender().binary(Frame::new(SERVICE, CONTROL, "pong").encode_to_vec());
        } else if let Some(Ok(index)) = frame.header("message_id").map(str::parse::<usize>)
            && frame.seq_id == index as u64 + 1
            && frame.header("biz_rt").is_some()
        {
            let answer = serde_json::from_slice(&frame.payload.unwrap_or_default()).ok();
            state.change(|state| state.deliveries[index].answer = answer);
        }
    }
    state.change(|state| {
        for app in state.apps.values_mut() {
            app.connection.take_if(|(_, task)| task.id() == tokio::task::id());
        }
    });
}
