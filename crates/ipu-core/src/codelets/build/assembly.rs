//! Taking the IPU's inline assembly out of a preprocessed file, so that the rest of it compiles for the host.

use std::sync::LazyLock;

use regex_lite::{Match, Regex};

/// Stands where a statement of assembly stood. Nothing defines it, so a vertex that reaches it is refused.
const MARKER: &str = "ipupy_needs_assembly";

/// A comment, a line marker, a raw string, a string, a word or a number, a character, or any other one sign.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"//.*|/\*(?s:.*?)\*/|(?m:^# \d+ .*)|R"\((?s:.*?)\)"|R"\w+\((?s:.*?)\)\w+"|"(?:\\.|[^"\\\n])*"|\d[\w']*|\w+|'(?:\\.|[^'\\\n])+'|\S"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The names and keywords of some source.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |token: &&str| token.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric());
    TOKEN.find_iter(text).map(|token| token.as_str()).filter(is_word)
}

pub(super) fn is_keyword(word: &str) -> bool {
    matches!(word, "asm" | "__asm" | "__asm__")
}

/// The tokens of preprocessed text, apart from those of system headers.
struct Tokens<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Match<'a>;

    fn next(&mut self) -> Option<Match<'a>> {
        loop {
            let token = TOKEN.find_at(self.text, self.position)?;
            self.position = token.end();
            if !token.as_str().starts_with("# ") {
                return Some(token);
            }
            // After its file's name, a line marker has the flag 3 for a system header.
            if token.as_str().rsplit('"').next().is_some_and(|flags| flags.contains('3')) {
                self.position += self.text[self.position..].find("\n# ")?;
            }
        }
    }
}

/// Reads on to the bracket that ends some assembly. Returns where it ends, and whether it has no instructions.
fn read_statement(tokens: &mut Tokens) -> (usize, bool) {
    let (mut depth, mut is_empty, mut has_operands) = (0, true, false);
    for token in tokens.by_ref() {
        match token.as_str() {
            "(" => depth += 1,
            ")" if depth <= 1 => return (token.end(), is_empty),
            ")" => depth -= 1,
            ":" => has_operands = true,
            text => is_empty &= depth == 0 || has_operands || text == "\"\"",
        }
    }
    (tokens.text.len(), false)
}

/// Statements in functions become a call of the marker. Those outside are dropped, with whatever they define.
pub(super) fn replaced(text: &str, is_c: bool) -> String {
    let linkage = if is_c { "" } else { "extern \"C\" " };
    let mut output = format!("{linkage}void {MARKER}(void);\n");
    let mut tokens = Tokens { text, position: 0 };
    // For each open brace, whether it belongs to a namespace or to `extern "C"`.
    let mut scopes: Vec<bool> = Vec::new();
    let (mut previous, mut is_namespace, mut copied) = (";", false, 0);
    while let Some(token) = tokens.next() {
        match token.as_str() {
            "namespace" => is_namespace = true,
            "{" => scopes.push(std::mem::take(&mut is_namespace) || previous.starts_with("\"C")),
            "}" => _ = scopes.pop(),
            ";" => is_namespace = false,
            word if is_keyword(word) => {
                let is_in_function = scopes.contains(&false);
                let is_statement = matches!(previous, ";" | "{" | "}")
                    || is_in_function && matches!(previous, ")" | ":" | "else" | "do");
                let (end, is_empty) = read_statement(&mut tokens);
                // Outside a function, anything but a statement gives a declaration its symbol, and has to stay.
                if !is_empty && (is_statement || is_in_function) {
                    output += &text[copied..token.start()];
                    if is_statement && is_in_function {
                        output += &format!("{MARKER}()");
                    }
                    output.extend(text[token.start()..end].matches('\n'));
                    copied = end;
                }
            }
            _ => {}
        }
        previous = token.as_str();
    }
    output + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_instructions_are_replaced() {
        let replace = |text| replaced(text, true).split_once('\n').unwrap().1.to_owned();
        assert_eq!(
            replace(r#"void f() { if (x) asm volatile("ld32 %0, (" : "=r"(y[g(1)])); else z(); }"#),
            "void f() { if (x) ipupy_needs_assembly(); else z(); }"
        );
        assert_eq!(replace("namespace n { __asm__(R\"(\n f: )\n)\"); }"), "namespace n { \n\n; }");
        assert_eq!(replace(r#"void f() { register int x asm("m0"); }"#), "void f() { register int x ; }");
        for kept in [
            r#"void f() { asm volatile("" ::: "memory"); puts("asm(x)"); }"#,
            r#"int f() asm("g");"#,
            "# 1 \"a.h\" 1 3\nvoid f() { asm(\"pause\"); }\n# 2 \"a.cpp\" 2\n",
        ] {
            assert_eq!(replace(kept), kept);
        }
    }

    #[test]
    fn comments_and_strings_have_no_words() {
        assert_eq!(words("a /* asm */ \"asm\" plasma // asm").collect::<Vec<_>>(), ["a", "plasma"]);
    }
}
