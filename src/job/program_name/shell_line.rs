//! Splitting a shell line into commands and words, as far as that can be done for certain.
//!
//! `shlex` cannot do this: it does not tell an operator from the same character in quotes.

use std::iter::Peekable;
use std::str::Chars;

/// Stands for a substitution, a redirection, or the rest of a line that is not understood. No name contains it.
const UNKNOWN: char = '\0';

type Input<'a> = Peekable<Chars<'a>>;

/// Lists the words of each simple command, without their quotes. A command's list ends at its first unknown word.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words) = (vec![], vec![]);
    if read_commands(&mut line.chars().peekable(), &mut commands, &mut words).is_none() {
        words.push(UNKNOWN.into());
    }
    commands.push(words);
    for words in &mut commands {
        // The unknown may be any number of words, so the places of those after it mean nothing.
        if let Some(index) = words.iter().position(|word| word.chars().eq([UNKNOWN])) {
            words.truncate(index + 1);
        }
    }
    commands
}

/// Reads commands, and leaves the last one in `words`. None if it stopped at something that it does not understand.
fn read_commands(input: &mut Input, commands: &mut Vec<Vec<String>>, words: &mut Vec<String>) -> Option<()> {
    while input.peek().is_some() {
        let Some(c) = input.next_if(|&c| ends_word(c) || c == '#') else {
            words.push(read_word(input)?);
            continue;
        };
        let next = input.peek().copied();
        match c {
            ' ' | '\t' => {}
            '#' => while input.next_if(|&c| c != '\n').is_some() {},
            '(' if words.is_empty() && next != Some('(') => {}
            // This is an array, a function, arithmetic or a here-document.
            '(' => return None,
            '<' if next == Some('<') => return None,
            '&' if next == Some('>') => {}
            '<' | '>' => {
                input.next_if(|c| "&|".contains(*c));
                words.push(UNKNOWN.into());
            }
            // Between `[[` and `]]`, operators join values and not commands.
            _ if words.contains(&"[[".into()) && words.last()? != "]]" => return None,
            _ => commands.push(std::mem::take(words)),
        }
    }
    Some(())
}

fn ends_word(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}

fn read_word(input: &mut Input) -> Option<String> {
    let (mut word, mut quote) = (String::new(), None);
    while let Some(c) = input.next_if(|&c| quote.is_some() || !ends_word(c)) {
        match (c, input.peek()) {
            _ if quote == Some(c) => quote = None,
            _ if quote == Some('\'') => word.push(c),
            ('\'' | '"', _) if quote.is_none() => quote = Some(c),
            ('\\', Some('\n')) | ('$', Some('\'' | '[')) => return None,
            // In double quotes a backslash stays, unless one of these follows it.
            ('\\', Some(&next)) if quote.is_none() || "$`\"\\".contains(next) => word.push(input.next()?),
            ('`', _) | ('$', Some('(' | '{')) => {
                let opening = if c == '`' { c } else { input.next()? };
                skip_substitution(input, opening)?;
                word.push(UNKNOWN);
            }
            _ => word.push(c),
        }
    }
    quote.is_none().then_some(word)
}

/// Skips to the end of a substitution. None if quotes, a comment or a `case` could hide where that is.
fn skip_substitution(input: &mut Input, opening: char) -> Option<()> {
    let closing_of = |c| [('(', ')'), ('{', '}'), ('`', '`')].into_iter().find(|pair| pair.0 == c).map(|pair| pair.1);
    let (mut awaited, mut text) = (vec![closing_of(opening)?], String::new());
    while let Some(&closing) = awaited.last() {
        let c = input.next().filter(|c| !"'\"\\#\n".contains(*c))?;
        text.push(c);
        if c == closing {
            awaited.pop();
        } else {
            awaited.extend(closing_of(c));
        }
    }
    (!text.contains("case")).then_some(())
}
