//! `isoline completions`

use std::process::Command;

use crate::support::{Folder, Run};

#[test]
fn bash_completes_commands_and_options() {
    let script = Folder::with(&[]).run("completions bash").out;
    for (words, expected) in [("isoline back", "backtest"), ("isoline apply --pru", "--prune")] {
        let ask = format!(
            r#"COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _isoline isoline "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let folder = Folder::with(&[("ask", &format!("{script}\n{ask}"))]);
        assert_eq!(Run::of(Command::new("bash").arg(folder.path("ask"))).out.trim(), expected);
    }
    Folder::with(&[]).run("completions dos").says(2, &["zsh"]);
}
