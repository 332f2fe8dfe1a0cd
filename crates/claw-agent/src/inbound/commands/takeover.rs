//! `/pause` and `/resume`.

use claw_protocol::Address;
use claw_store::{Batch, Job, StoreError};

use super::{Commands, sender_of};
use crate::{config::Notice, pauses};

impl Commands {
    /// Pauses the chat called `name`, or else that of `job`. Without `is_paused` it hands the chat back.
    pub(super) async fn set_paused(
        &self,
        job: &Job,
        name: Option<&str>,
        is_paused: bool,
        batch: &mut Batch,
    ) -> Result<String, StoreError> {
        let store = &*self.journal.store;
        let chat = match self.chat_to_take_over(job, name) {
            Ok(chat) => chat,
            Err(refusal) => return Ok(self.setup.say(refusal)),
        };
        let notice = if is_paused {
            pauses::add_pause(store, &chat, &sender_of(job), self.journal.now(), batch).await?;
            Notice::TakenOver(&chat)
        } else if pauses::add_resume(store, &chat, batch).await? {
            Notice::HandedBack(&chat)
        } else {
            Notice::IsNotPaused
        };
        Ok(self.setup.say(notice))
    }

    fn chat_to_take_over(&self, job: &Job, name: Option<&str>) -> Result<Address, Notice<'static>> {
        let here = &job.event.address;
        let mut chat = match name {
            None => here.clone(),
            Some(name) => {
                let on_this_account = format!("{}:{name}", here.account).parse();
                on_this_account.or_else(|_| name.parse()).map_err(|_| Notice::NotAnAddress)?
            }
        };
        chat.chat.thread = None;
        if self.is_admin_at(job, &chat) { Ok(chat) } else { Err(Notice::CommandIsForAdmins) }
    }
}
