//! Decides what becomes of a poke, a new member, a request to the bot, or a message that it cannot read.

use claw_protocol::{Message, Notice, NoticeKind, Segment};
use claw_store::{Document, Job, Outcome, StoreError, Verdict};

use super::{
    admission::Ignored,
    judge::{Hearing, Ruling},
};
use crate::{
    config::{self, GroupPolicy, Policy},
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

    /// Tells the operator of an invitation that the account's settings do not accept.
    pub(super) fn rule_on_invitation(&self, job: &Job) -> Ruling {
        let chat = &job.event.address;
        let user = &job.event.sender.id;
        tracing::warn!(request = %job.id, %chat, %user, "someone invites the bot, and its settings do not let it join");
        Ruling::Concluded(Verdict::because(Outcome::Ignored, "invitation"))
    }

    /// Records a message that the bot has no key for. The first in a chat is answered with an explanation.
    pub(super) async fn rule_on_encrypted(&mut self, job: &Job) -> Result<Ruling, StoreError> {
        let intake = self.intake;
        let address = &job.event.address;
        let key = format!("encrypted:{}:{}", address.account, address.chat.id);
        if intake.journal.read(|store| store.document(&key)).await?.is_none() {
            tracing::warn!(request = %job.id, chat = %address, "this chat is encrypted, so the bot cannot read it");
            self.batch.put(Document::new(key, &job.id, 0)?);
            intake.outbound.notify(
                job,
                &intake.setup.say(config::Notice::Encrypted),
                &mut self.batch,
            );
        }
        Ok(Ruling::Concluded(Verdict::because(Outcome::Ignored, "encrypted")))
    }
}
