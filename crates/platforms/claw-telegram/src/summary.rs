//! Summarises each kind of content that is neither text nor a file, such as polls and locations.

use claw_protocol::{
    Segment,
    adapter::json::{Lenient as _, join},
};
use serde_json::Value;

use crate::wire;

/// Summarises the field `kind` of a message. Returns `None` if that field is not a known kind of content.
pub(crate) fn of(kind: &str, value: &Value) -> Option<Segment> {
    let summary = match kind {
        "sticker" => {
            let set = value["set_name"].as_str().map(|name| format!("from the set {name}"));
            join([fields(value, &["emoji"]), set.unwrap_or_default()], " ")
        }
        "dice" => join([value["emoji"].text(), labelled("rolled", &value["value"]).into()], " "),
        "location" => coordinates(value),
        "venue" => {
            join([fields(value, &["title", "address"]), coordinates(&value["location"])], " | ")
        }
        "contact" => join([wire::name(value), fields(value, &["phone_number"])], " "),
        "poll" => {
            let options = value["options"].items().iter().map(|option| option["text"].text());
            let question = fields(value, &["question", "description"]);
            join([question, join(options, " / "), fields(value, &["explanation"])], " | ")
        }
        "poll_option_added" => fields(value, &["option_text"]),
        "checklist" | "checklist_tasks_added" => {
            let tasks = value["tasks"].items().iter().map(task);
            join([fields(value, &["title"]), join(tasks, " / ")], " | ")
        }
        "game" => fields(value, &["title", "description", "text"]),
        "invoice" | "successful_payment" | "refunded_payment" => {
            join([fields(value, &["title", "description"]), amount(value)], " | ")
        }
        "paid_media" if value.is_object() => labelled("price in stars", &value["star_count"]),
        "giveaway" | "giveaway_winners" => {
            let parts = [
                fields(value, &["prize_description"]),
                labelled("stars", &value["prize_star_count"]),
                labelled("winners", &value["winner_count"]),
                names(&value["winners"]),
            ];
            join(parts, " | ")
        }
        "gift" | "unique_gift" | "gift_upgrade_sent" => {
            let gift = &value["gift"];
            join(
                [gift["sticker"]["emoji"].text(), gift["base_name"].text(), value["text"].text()],
                " | ",
            )
        }
        "users_shared" => names(&value["users"]),
        "chat_shared" => wire::name(value),
        "web_app_data" => fields(value, &["button_text", "data"]),
        "story" => {
            let author = wire::name(&value["chat"]);
            return Some(Segment::unreadable(join(["story", &author], " by ")));
        }
        _ => return None,
    };
    if summary.is_empty() {
        return Some(Segment::unreadable(kind));
    }
    Some(Segment::Other { kind: kind.replace('_', " "), summary })
}

fn fields(value: &Value, keys: &[&str]) -> String {
    join(keys.iter().map(|&key| value[key].text()), " | ")
}

fn labelled(label: &str, number: &Value) -> String {
    number.integer().map(|number| format!("{label} {number}")).unwrap_or_default()
}

fn names(people: &Value) -> String {
    join(people.items().iter().map(wire::name), ", ")
}

fn coordinates(location: &Value) -> String {
    join([location["latitude"].text(), location["longitude"].text()], ", ")
}

fn task(task: &Value) -> String {
    let is_done = task["completion_date"].integer().is_some_and(|date| date > 0);
    join([&*task["text"].text(), if is_done { "(done)" } else { "" }], " ")
}

/// Currencies differ in their number of decimals, so the amount stays as Telegram counts it.
fn amount(payment: &Value) -> String {
    let Some(total) = payment["total_amount"].integer() else { return String::new() };
    format!("{total} in the smallest unit of {}", payment["currency"].text())
}
