//! `claw`, a gateway that puts LLM agents into chats.

fn main() -> std::process::ExitCode {
    claw_cli::main()
}
