fn main() -> std::process::ExitCode {
    keycase::cli::main()
}
