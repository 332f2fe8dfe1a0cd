//! `claw`, a gateway that puts LLM agents into chats.

/// A message makes hundreds of small allocations, and the store's thread frees many of them. The system's allocator is
/// slower at both.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    claw_cli::main()
}
