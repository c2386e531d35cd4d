#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hookledger::lambda::processor(include_str!("../../../hookledger.toml"), hookledger::Handlers::new())
}
