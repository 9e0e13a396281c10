// With the system's allocator, long lists of keys and folders of snapshots take a quarter longer.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    keycase::cli::main()
}
