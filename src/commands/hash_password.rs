//! `pactgate hash-password`

use std::io::IsTerminal;

use super::outcome::{self, Outcome, Stop};

/// Make a SCRAM verifier to put in the configuration in the place of a password
///
/// It asks for the password on a terminal, and otherwise reads one line of standard input.
#[derive(clap::Args)]
pub struct HashPassword {}

impl HashPassword {
    pub fn run(self) -> Outcome {
        let password = read()
            .map_err(|error| Stop::cannot_run(format_args!("cannot read the password: {error}")))?;
        if password.is_empty() {
            return Err(Stop::cannot_run("the password is empty"));
        }
        outcome::print(&(pactgate_proxy::auth::hash_password(&password) + "\n"))
    }
}

fn read() -> std::io::Result<String> {
    if !std::io::stdin().is_terminal() {
        return std::io::stdin().lines().next().unwrap_or_else(|| Ok(String::new()));
    }
    let password = rpassword::prompt_password("Password: ")?;
    if password != rpassword::prompt_password("Again: ")? {
        return Err(std::io::Error::other("the two entries differ"));
    }
    Ok(password)
}
