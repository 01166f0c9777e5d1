fn main() -> std::process::ExitCode {
    cargo_fourier::internals::main()
}
