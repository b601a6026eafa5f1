//! One YSON record as a tree. `yson-rs` reads the tokens, each as text or binary by its first byte.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use yson_rs::{Reader, Token, YsonError, YsonFormat};

use super::problem::{Problem, shortened};
use super::tree::Tree;
use crate::error::quoted;
use crate::rules::Rules;

/// Returns nothing for an entity with attributes, by which YTsaurus marks a table or row switch.
pub(super) fn read<T: DeserializeOwned>(bytes: &[u8], rules: &Rules) -> Result<Option<T>, Problem> {
    parse(bytes, rules)?.map(|tree| T::deserialize(tree.reader())).transpose()
}

fn parse<'a>(bytes: &'a [u8], rules: &Rules) -> Result<Option<Tree<'a>>, Problem> {
    let mut parser = Parser { bytes, start: 0, end: 0, max_depth: rules.max_depth };
    let first = parser.token()?;
    let has_attributes = first == Token::BeginAttributes;
    let tree = parser.value(first, 0)?;
    // A string with a bare line end hides the end of its record from the cutter.
    if !matches!(bytes[parser.end..].trim_ascii(), b"" | b";") {
        while let Some(token) = parser.next()? {
            if token != Token::ItemSeparator {
                return Err(parser.invalid("\";\" must follow a record"));
            }
        }
    }
    Ok(Some(tree).filter(|tree| !(has_attributes && matches!(tree, Tree::Null))))
}

struct Parser<'a> {
    bytes: &'a [u8],
    /// The extent of the last token.
    start: usize,
    end: usize,
    max_depth: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<Option<Token<'a>>, Problem> {
        let mut blanks = Reader::new(&self.bytes[self.end..], YsonFormat::Text);
        let Ok(first) = blanks.peek_byte() else { return Ok(None) };
        self.start = self.end + blanks.position();
        let format = if (1..=6).contains(&first) { YsonFormat::Binary } else { YsonFormat::Text };
        let mut reader = Reader::new(&self.bytes[self.start..], format);
        let token = reader.next_token().map_err(|error| match error {
            YsonError::Eof | YsonError::UnexpectedEof(_) => self.invalid("a value has no end"),
            YsonError::InvalidMarker(..) => self.invalid("no value starts this way"),
            other => self.invalid(&shortened(&other.to_string())),
        })?;
        self.end = self.start + reader.position();
        Ok(Some(token))
    }

    fn token(&mut self) -> Result<Token<'a>, Problem> {
        self.next()?.ok_or_else(|| self.invalid("the record has no end"))
    }

    #[cold]
    fn invalid(&self, cause: &str) -> Problem {
        let nearby = &self.bytes[self.start..self.bytes.len().min(self.start + 40)];
        let nearby = quoted(&String::from_utf8_lossy(nearby));
        Problem::new(format_args!("not valid YSON: {cause}, at {nearby}"))
    }

    fn value(&mut self, mut token: Token<'a>, depth: usize) -> Result<Tree<'a>, Problem> {
        if token == Token::BeginAttributes {
            self.entries(&Token::EndAttributes, depth + 1)?;
            token = self.token()?;
        }
        Ok(match token {
            Token::BeginMap => Tree::Map(self.entries(&Token::EndMap, depth + 1)?),
            Token::BeginList => {
                let mut items = Vec::new();
                while let Some(first) = self.item(&Token::EndList, items.is_empty(), depth + 1)? {
                    items.push(self.value(first, depth + 1)?);
                }
                Tree::List(items)
            }
            scalar => self.scalar(scalar)?,
        })
    }

    fn scalar(&self, token: Token<'a>) -> Result<Tree<'a>, Problem> {
        Ok(match token {
            Token::Entity => Tree::Null,
            Token::Boolean(value) => Tree::Bool(value),
            Token::Int64(value) => Tree::Int(value.into()),
            Token::Uint64(value) => Tree::Int(value.into()),
            Token::Double(value) => match str::from_utf8(&self.bytes[self.start..self.end]) {
                Ok(digits) if !digits.starts_with(['\x03', '%']) => Tree::Digits(digits, value),
                _ => Tree::Float(value),
            },
            Token::String(Cow::Borrowed(bytes)) => Tree::text(bytes),
            Token::String(Cow::Owned(bytes)) => match String::from_utf8(bytes) {
                Ok(text) => Tree::Text(text.into()),
                Err(error) => Tree::Bytes(error.into_bytes().into()),
            },
            _ => return Err(self.invalid("a value is missing")),
        })
    }

    fn entries(
        &mut self,
        closing: &Token,
        depth: usize,
    ) -> Result<Vec<(Tree<'a>, Tree<'a>)>, Problem> {
        let mut entries = Vec::with_capacity(8);
        while let Some(key) = self.item(closing, entries.is_empty(), depth)? {
            if !matches!(key, Token::String(_)) {
                return Err(self.invalid("a key must be a string"));
            }
            let key = self.scalar(key)?;
            if self.token()? != Token::KeyValueSeparator {
                return Err(self.invalid("\"=\" must follow a key"));
            }
            let first = self.token()?;
            entries.push((key, self.value(first, depth)?));
        }
        Ok(entries)
    }

    /// The first token of a list's or map's next item.
    fn item(
        &mut self,
        closing: &Token,
        is_first: bool,
        depth: usize,
    ) -> Result<Option<Token<'a>>, Problem> {
        if depth > self.max_depth {
            return Err(Problem::too_deep(self.max_depth));
        }
        let mut token = self.token()?;
        if !is_first && token != *closing {
            if token != Token::ItemSeparator {
                return Err(self.invalid("\";\" must stand between items"));
            }
            token = self.token()?;
        }
        Ok((token != *closing).then_some(token))
    }
}
