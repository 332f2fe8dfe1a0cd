//! The server's end of the long connection.

use claw_transport::ws::{Admission, Gate, Handshake, Incoming, Refusal, Socket, SocketOptions};
use prost::Message as _;
use tokio::sync::watch;

use super::world::{SERVICE, World};
use crate::frame::{CONTROL, Frame};

pub(super) struct Door(pub watch::Sender<World>);

impl Gate for Door {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        let world = self.0.clone();
        let app = handshake.query("device_id").map(String::from);
        let app = app.filter(|app| world.borrow().apps.contains_key(app));
        let app = app.ok_or_else(|| Refusal::new(403, "unknown device"))?;
        Ok(Admission::new(SocketOptions::default(), move |socket| {
            let sender = socket.sender();
            let task = tokio::spawn(serve(socket, world.clone())).abort_handle();
            world.send_modify(|world| {
                let state = world.apps.entry(app.clone()).or_default();
                state.connection = Some((sender, task));
                state.connections += 1;
                for (index, delivery) in world.deliveries.iter().enumerate() {
                    if delivery.app == app && !delivery.is_acknowledged() {
                        world.push(index);
                    }
                }
            });
        }))
    }
}

async fn serve(mut socket: Socket, world: watch::Sender<World>) {
    while let Ok(Incoming::Message(bytes)) = socket.recv().await {
        let Ok(frame) = Frame::decode(&*bytes) else { break };
        // A frame that leaves out its required zeros is longer when it is written again.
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
            world.send_modify(|world| world.deliveries[index].answer = answer);
        }
    }
    world.send_modify(|world| {
        for app in world.apps.values_mut() {
            app.connection.take_if(|(_, task)| task.id() == tokio::task::id());
        }
    });
}
