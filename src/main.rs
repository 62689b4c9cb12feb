//! The `lxform` command.

fn main() -> std::process::ExitCode {
    lxform::command_line()
}
