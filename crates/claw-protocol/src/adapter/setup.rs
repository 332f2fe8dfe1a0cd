//! What a new user is asked in order to set up an account.

/// The questions that lead to a working account of one platform.
///
/// ```
/// use claw_protocol::adapter::Setup;
///
/// let setup = Setup::new("Example Chat")
///     .step("Create a bot under Settings, and copy its id and its token.")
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
    /// What to do on the platform's side before the questions can be answered.
    pub steps: Vec<&'static str>,
    /// What to do on the platform's side once the gateway runs the account.
    pub later_steps: Vec<&'static str>,
    /// Whether the questions are answered by a [login](super::Platform::login), and not by the user.
    pub has_login: bool,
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
    /// Whether the answer is the user's to make up, so that a random one can be offered.
    pub is_made_up: bool,
}

impl Setup {
    /// Starts a set-up that has no questions yet.
    pub fn new(title: &'static str) -> Self {
        Self {
            title,
            guide: None,
            questions: Vec::new(),
            steps: Vec::new(),
            later_steps: Vec::new(),
            has_login: false,
        }
    }

    /// Names the page with the steps on the platform's side.
    pub fn with_guide(self, guide: &'static str) -> Self {
        Self { guide: Some(guide), ..self }
    }

    /// Sets [`has_login`](Self::has_login).
    pub fn with_login(self) -> Self {
        Self { has_login: true, ..self }
    }

    /// Adds one of the [`steps`](Self::steps), as whole sentences. Text in backticks is shown as code.
    pub fn step(mut self, text: &'static str) -> Self {
        self.steps.push(text);
        self
    }

    /// Adds one of the [`later_steps`](Self::later_steps).
    pub fn later_step(mut self, text: &'static str) -> Self {
        self.later_steps.push(text);
        self
    }

    /// Adds a question whose answer may be shown.
    pub fn text(
        self,
        key: &'static str,
        variable: &'static str,
        description: &'static str,
    ) -> Self {
        self.ask(SetupQuestion { key, variable, description, is_secret: false, is_made_up: false })
    }

    /// Adds a question whose answer is a secret.
    pub fn secret(
        self,
        key: &'static str,
        variable: &'static str,
        description: &'static str,
    ) -> Self {
        self.ask(SetupQuestion { key, variable, description, is_secret: true, is_made_up: false })
    }

    /// Adds a question whose answer is a secret that the user makes up, and enters on the platform's side too.
    pub fn made_up_secret(
        self,
        key: &'static str,
        variable: &'static str,
        description: &'static str,
    ) -> Self {
        self.ask(SetupQuestion { key, variable, description, is_secret: true, is_made_up: true })
    }

    fn ask(mut self, question: SetupQuestion) -> Self {
        self.questions.push(question);
        self
    }
}
