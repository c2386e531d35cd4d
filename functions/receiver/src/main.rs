#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hookledger::lambda::receiver(include_str!("../../../hookledger.toml"))
}
