//! What a new user is asked in order to set up an account.

/// The questions that lead to a working account of one platform.
///
/// ```
/// use claw_protocol::adapter::Setup;
///
/// let setup = Setup::new("Example Chat")
///     .text("bot_id", "EXAMPLE_BOT_ID", "the id on the bot's page")
///     .secret("token", "EXAMPLE_TOKEN", "the bot's token");
/// assert!(setup.questions[1].is_secret);
/// ```
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Setup {
    /// What people call the platform.
    pub title: &'static str,
    /// The path or URL of a page with the steps on the platform's side.
    pub guide: Option<&'static str>,
    /// The questions, in the order in which they are asked.
    pub questions: Vec<SetupQuestion>,
}

/// A question whose answer is one of an account's settings.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SetupQuestion {
    /// The setting's key.
    pub key: &'static str,
    /// The environment variable that holds the answer. The config refers to it.
    pub variable: &'static str,
    /// What to enter, or where to find it, such as "the token from BotFather".
    pub description: &'static str,
    /// Whether the answer must not be shown.
    pub is_secret: bool,
}

impl Setup {
    /// Starts a set-up that has no questions yet.
    pub fn new(title: &'static str) -> Self {
        Self { title, guide: None, questions: Vec::new() }
    }

    /// Names the page with the steps on the platform's side.
    pub fn with_guide(self, guide: &'static str) -> Self {
        Self { guide: Some(guide), ..self }
    }

    /// Adds a question whose answer may be shown.
    pub fn text(
        mut self,
        key: &'static str,
        variable: &'static str,
        description: &'static str,
    ) -> Self {
        self.questions.push(SetupQuestion { key, variable, description, is_secret: false });
        self
    }

    /// Adds a question whose answer is a secret.
    pub fn secret(
        mut self,
        key: &'static str,
        variable: &'static str,
        description: &'static str,
    ) -> Self {
        self.questions.push(SetupQuestion { key, variable, description, is_secret: true });
        self
    }
}
