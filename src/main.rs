//! The `skillbridge` command.

fn main() -> std::process::ExitCode {
    skillbridge::init();
    skillbridge::cli::main()
}
