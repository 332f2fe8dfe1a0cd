//! The programs that are built outside the checkout, and what each must print.

/// One package.
pub(super) struct Program {
    /// The name of the package, and of its binary.
    pub(super) name: &'static str,
    /// Where it comes from: a README, whose first `toml` and `rust` blocks are taken, or the folder of a whole crate,
    /// which is copied and must pass its tests.
    pub(super) source: &'static str,
    /// The most lines that a README's program may have.
    pub(super) max_lines: Option<usize>,
    /// Files to put in the folder that it runs in, which is also its `CLAW_HOME`.
    pub(super) files: &'static [(&'static str, &'static str)],
    pub(super) runs: &'static [Run],
}

/// One run of a program, which must succeed.
pub(super) struct Run {
    /// The package and the name of an example that runs the command which it is given against a stand-in.
    pub(super) stand_in: Option<(&'static str, &'static str)>,
    pub(super) arguments: &'static [&'static str],
    /// Text that must be in its standard output.
    pub(super) prints: &'static [&'static str],
}

const MODEL: Option<(&str, &str)> = Some(("claw-llm", "with_stand_in"));

/// A config that only a program with the platform `example` and the tool `whoami` accepts. Its account is never opened.
const CONFIG: &str = "\
gateway: { data_dir: data }
agents: { defaults: { model: openai/gpt-6-luna } }
presets: { member: { tools: [whoami] } }
channels: { example: { api_base: 'http://127.0.0.1:9', token: test-key } }
";

pub(super) const PROGRAMS: &[Program] = &[
    Program {
        name: "question",
        source: "crates/claw-binding/README.md",
        max_lines: Some(12),
        files: &[],
        runs: &[Run { stand_in: None, arguments: &[], prints: &["approve by 200001"] }],
    },
    Program {
        name: "memories",
        source: "crates/claw-memory/README.md",
        max_lines: Some(12),
        files: &[],
        runs: &[Run { stand_in: None, arguments: &[], prints: &["Mei bought a bicycle."] }],
    },
    Program {
        name: "stream",
        source: "crates/claw-llm/README.md",
        max_lines: Some(15),
        files: &[],
        runs: &[Run { stand_in: MODEL, arguments: &[], prints: &["No rain today."] }],
    },
    Program {
        name: "agent",
        source: "crates/claw-agent/README.md",
        max_lines: Some(25),
        files: &[],
        runs: &[Run {
            stand_in: MODEL,
            arguments: &[],
            prints: &["The tool says: lamp: 7 in stock"],
        }],
    },
    Program {
        name: "echo",
        source: "crates/claw-adapter/README.md",
        max_lines: Some(20),
        files: &[],
        runs: &[Run {
            stand_in: Some(("claw-adapter", "check_echo")),
            arguments: &[],
            prints: &["came back whole"],
        }],
    },
    Program {
        name: "example",
        source: "crates/platforms/claw-example",
        max_lines: None,
        files: &[],
        runs: &[],
    },
    Program {
        name: "my-claw",
        source: "crates/claw-cli/README.md",
        max_lines: Some(10),
        files: &[("claw.yaml", CONFIG)],
        runs: &[
            Run {
                stand_in: MODEL,
                arguments: &["check"],
                prints: &["example:default", "tool whoami"],
            },
            Run { stand_in: None, arguments: &["schema"], prints: &["\"example\""] },
            Run {
                stand_in: None,
                arguments: &["completions", "bash"],
                prints: &["my-claw", "example"],
            },
            Run {
                stand_in: MODEL,
                arguments: &["route", "--channel=example", "--chat=group:1", "--sender=2"],
                prints: &["main:example:default:group:1"],
            },
            Run {
                stand_in: MODEL,
                arguments: &["chat", "-m", "Who am I?"],
                prints: &["The tool says:"],
            },
        ],
    },
];
