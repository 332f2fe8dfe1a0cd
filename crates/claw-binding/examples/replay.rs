//! Feeds a chat log to the resolver, and prints for each line the id of the message that it is about.
//!
//! The log comes on standard input as JSON lines of `{id, time, user, text}`, oldest first. The counts and the time
//! that the resolver took go to standard error.

use std::{
    error::Error,
    io::{self, Write as _},
    time::Instant,
};

use claw_binding::anchor::{Anchors, Line};
use claw_protocol::{Address, Event, Message, MessageId, Segment, Sender};
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
struct Logged {
    id: MessageId,
    time: Timestamp,
    user: String,
    text: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let channel: Address = "log:replay:group:channel".parse()?;
    let mut events = Vec::new();
    for logged in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter() {
        let Logged { id, time, user, text } = logged?;
        let message = Message::new(id, vec![Segment::Text(text)]);
        events.push(Event::new(channel.clone(), Sender::new(&*user, &user), time, message));
    }

    let anchors = Anchors::default();
    let start = Instant::now();
    let mut found = Vec::new();
    for (number, line) in events.iter().filter_map(Line::of).enumerate() {
        found.extend(anchors.resolve(&channel, &line, &number));
        anchors.observe(&channel, &line);
    }
    eprintln!("{} lines in {:?}: {:?}", events.len(), start.elapsed(), anchors.counters());

    let mut out = io::stdout().lock();
    for anchor in &found {
        writeln!(out, "{}", anchor.message_id)?;
    }
    Ok(())
}
