fn main() -> std::process::ExitCode {
    cargo_fourier::cli::main()
}
