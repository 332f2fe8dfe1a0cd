//! Decides what becomes of a poke, a new member or a friend request.

use claw_protocol::{Message, Notice, NoticeKind, Segment};
use claw_store::Job;

use super::{
    admission::Ignored,
    judge::{Hearing, Ruling},
};
use crate::{
    config::{GroupPolicy, Policy},
    setup::Setup,
};

impl Hearing<'_> {
    /// Gives `notice` a turn, if the policy asks for that.
    pub(super) fn rule_on_notice(
        &mut self,
        job: &Job,
        notice: &Notice,
        setup: &Setup,
        policy: &Policy,
    ) -> Result<Ruling, Ignored> {
        let event = &job.event;
        if !policy.notices.contains(&notice.kind) {
            return Err(Ignored::NoticeOff);
        }
        if !event.address.chat.is_private() && policy.group_policy == GroupPolicy::Never {
            return Err(Ignored::GroupNever);
        }
        // The flood limits count it as a message that says only its kind, so endless poking is taken for a loop.
        let as_message = Message::new(notice.id.clone(), vec![Segment::text(notice.kind.as_str())]);
        let route = setup.routes.route(&event.address, &event.sender.id);
        let ruling = self.give_turn(job, &as_message, route, policy)?;
        if notice.kind == NoticeKind::Poke {
            self.win_attention(job, policy);
        }
        Ok(ruling)
    }

    /// Tells the operator of a friend request. Only they can accept it, on the platform.
    pub(super) fn rule_on_friend_request(&self, job: &Job) -> Ruling {
        let account = &job.event.address.account;
        let user = &job.event.sender.id;
        tracing::warn!(request = %job.id, %account, %user, "someone asks to be the bot's friend; accept or refuse that on the platform");
        Ruling::Ignored(Ignored::FriendRequest)
    }
}
