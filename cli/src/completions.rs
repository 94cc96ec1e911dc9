//! `isoline completions`

use std::io::{self, Write};

use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  isoline completions bash > ~/.local/share/bash-completion/completions/isoline
  isoline completions zsh > \"${fpath[1]}/_isoline\"
  isoline completions fish > ~/.config/fish/completions/isoline.fish";

/// Print a script with which a shell completes isoline's commands and options
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut cli: clap::Command) -> anyhow::Result<()> {
        // The generator panics if it cannot write, as when a pipe is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "isoline", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
