//! `/pause` and `/resume`.

use claw_protocol::Address;
use claw_store::{Batch, Job, StoreError};

use super::{Commands, sender_of};
use crate::{config::Notice, pauses};

impl Commands {
    /// Pauses the chat called `name`, or else that of `job`.
    pub(super) async fn pause(
        &self,
        job: &Job,
        name: Option<&str>,
        batch: &mut Batch,
    ) -> Result<String, StoreError> {
        let chat = match self.chat_to_take_over(job, name) {
            Ok(chat) => chat,
            Err(refusal) => return Ok(self.setup.say(refusal)),
        };
        pauses::add_pause(&*self.journal.store, &chat, &sender_of(job), self.journal.now(), batch)
            .await?;
        Ok(self.setup.say(Notice::TakenOver(&chat)))
    }

    /// Hands back the chat called `name`, or else that of `job`.
    pub(super) async fn resume(
        &self,
        job: &Job,
        name: Option<&str>,
        batch: &mut Batch,
    ) -> Result<String, StoreError> {
        let chat = match self.chat_to_take_over(job, name) {
            Ok(chat) => chat,
            Err(refusal) => return Ok(self.setup.say(refusal)),
        };
        let was_paused = pauses::add_resume(&*self.journal.store, &chat, batch).await?;
        Ok(self.setup.say(if was_paused { Notice::HandedBack(&chat) } else { Notice::IsNotPaused }))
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
