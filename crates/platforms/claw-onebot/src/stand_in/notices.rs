//! What people do besides writing, and who is in a group.

use serde_json::json;

use super::StandIn;

impl StandIn {
    /// Has the author of the message `id` withdraw it. It leaves the history too.
    pub fn recall(&self, id: i64) {
        let message = self.state.change(|state| {
            let message = state.find(id).expect("a message with that id").clone();
            for history in state.history.values_mut() {
                history.retain(|other| *other != message);
            }
            message
        });
        let author = &message["user_id"];
        let mut notice = json!({
            "post_type": "notice", "notice_type": "friend_recall", "user_id": author, "message_id": id,
        });
        if message["message_type"] == "group" {
            notice["notice_type"] = "group_recall".into();
            notice["group_id"] = message["group_id"].clone();
            notice["operator_id"] = author.clone();
        }
        self.event(notice);
    }

    /// Has `user` poke `target`, in a group or else in their private chat with the bot.
    pub fn poke(&self, group: Option<i64>, user: i64, target: i64) {
        let mut notice = json!({
            "post_type": "notice", "notice_type": "notify", "sub_type": "poke", "user_id": user, "target_id": target,
            "raw_info": [
                { "type": "qq", "uid": "u_1" },
                { "type": "nor", "txt": "戳了戳" },
                { "type": "qq", "uid": "u_2" },
                { "type": "nor", "txt": "" },
            ],
        });
        match group {
            Some(group) => notice["group_id"] = group.into(),
            None => notice["sender_id"] = user.into(),
        }
        self.event(notice);
    }

    /// Has `user` join `group`, under the nickname `user` and their number.
    pub fn join(&self, group: i64, user: i64) {
        self.add_member(group, user, &format!("user{user}"), "");
        self.event(json!({
            "post_type": "notice", "notice_type": "group_increase", "sub_type": "approve",
            "group_id": group, "user_id": user, "operator_id": 0,
        }));
    }

    /// Has `user` ask to be the bot's friend.
    pub fn request_friendship(&self, user: i64, comment: &str) {
        self.event(json!({
            "post_type": "request", "request_type": "friend", "user_id": user, "comment": comment, "flag": "1",
        }));
    }

    /// Puts `user` in the member list of `group`, without a notice. `card` is their name in that group, or empty.
    pub fn add_member(&self, group: i64, user: i64, nickname: &str, card: &str) {
        let member =
            json!({ "group_id": group, "user_id": user, "nickname": nickname, "card": card });
        self.state.change(|state| state.members.entry(group).or_default().push(member));
    }
}
