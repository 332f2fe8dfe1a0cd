//! The checks of what an adapter tells a model about its platform, and of the speech that it sends.

use claw_protocol::{AudioFormat, Draft, Media, MediaKind, MediaSource, Segment};
use jiff::Timestamp;

use super::{Counterpart, Fixture};

/// The most bytes in the sentence about formatting, which is part of every prompt.
const MAX_FORMATTING_BYTES: usize = 110;
/// An Ogg Opus file with 1.2 s of silence.
const OPUS: &[u8] = b"OggS\0\x02\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x84l\xd9\x24\x01\x13OpusHead\x01\x01\0\0\x80\xbb\0\0\
    \0\0\0OggS\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\x01\0\0\0\x87X\x60\x1a\x01\x10OpusTags\0\0\0\0\0\0\0\0Og\
    gS\0\x04\0\xe1\0\0\0\0\0\0\x01\0\0\0\x02\0\0\0g\xc7\x12\xfe\x0a\x02\x02\x02\x02\x02\x02\x02\x02\x02\
    \x02\xfb\x06\xfb\x06\xfb\x06\xfb\x06\xfb\x06\xfb\x06\xfb\x06\xfb\x06\xfb\x06\xfb\x06";
/// The start of an MP3 file.
const MP3: &[u8] = b"ID3\x04\0\0\0\0\0\0\xff\xfb\x90\0";
/// The start of a WAV file.
const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt ";

impl<C: Counterpart> Fixture<C> {
    pub(super) async fn the_platform_the_group_and_the_person_have_their_names(&self) {
        let capabilities = self.adapter.capabilities();
        assert_ne!(capabilities.platform_name, Some(""));
        if let Some(sentence) = capabilities.formatting {
            assert!(sentence.len() < MAX_FORMATTING_BYTES && sentence.ends_with('.'), "{sentence}");
        }

        // Some platforms give names only with a message.
        let group = &self.cast.group;
        self.answer(group, Vec::new()).await;
        let name = self.adapter.chat_name(group).await.unwrap();
        assert_eq!(name.as_deref(), self.platform.group_name());
        for chat in [group, &self.cast.private] {
            let name = self.adapter.member_name(chat, &self.cast.person).await.unwrap();
            assert_eq!(name.as_deref(), self.platform.person_name(), "in {chat}");
        }
        assert_eq!(self.adapter.chat_name(&self.cast.private).await, Ok(None));
    }

    pub(super) async fn speech_goes_out_as_a_voice_message_or_as_a_file(&self) {
        let voice_format = self.adapter.capabilities().voice_format;
        self.speak(AudioFormat::Mp3, false).await;
        if let Some(format) = voice_format {
            self.speak(format, true).await;
        }
    }

    /// Sends speech as the engine does, and checks how it arrives and that history shows it.
    async fn speak(&self, format: AudioFormat, is_voice: bool) {
        let bytes = match format {
            AudioFormat::Opus => OPUS,
            AudioFormat::Wav => WAV,
            _ => MP3,
        };
        let name = format!("speech.{}", format.extension());
        let media = Media::new(MediaKind::Audio, name, MediaSource::Bytes(bytes.into()));
        let media = media.with_transcript("good night").with_is_voice(is_voice);
        let chat = &self.cast.private;
        let draft: Draft = self.answer(chat, vec![Segment::Media(media)]).await;
        let since = Timestamp::now();
        let id = self.send(chat, &draft, &format!("voice-{is_voice}")).await;
        assert_eq!(self.platform.posted().pop().unwrap().attachments, [bytes]);
        assert_eq!(self.platform.last_post_is_voice(), is_voice);

        // An adapter may be unable to tell, but it must not say that the message is missing.
        if let Some(history) = self.adapter.history()
            && let Ok(found) = history.find_sent(chat, &draft, since).await
        {
            assert_eq!(found.len(), 1, "{found:?}");
            assert!(id.is_none_or(|id| found == [id]), "{found:?}");
        }
    }
}
