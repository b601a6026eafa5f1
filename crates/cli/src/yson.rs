//! A YSON tree in which each node knows its line, so that a mistake can be pointed at.

use yson_rs::{Reader, Token, Writer, YsonError, YsonFormat};

const MAX_DEPTH: usize = 120;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// For a map's entry, the line of its key.
    pub line: usize,
    pub attributes: Entries,
    pub content: Content,
}

pub type Entries = Vec<(Vec<u8>, Node)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Entity,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Vec<u8>),
    List(Vec<Node>),
    Map(Entries),
}

#[derive(Debug)]
pub struct Malformed {
    pub line: usize,
    pub cause: String,
}

impl From<Content> for Node {
    fn from(content: Content) -> Self {
        Self { line: 0, attributes: Vec::new(), content }
    }
}

impl Node {
    /// Reads text, binary, or a mixture of both.
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut parser = Parser { rest: bytes, line: 1 };
        let node = parser.node(0)?;
        match parser.peek() {
            None => Ok(node),
            Some(_) => Err(parser.malformed("more follows the end. Look for a } too many")),
        }
    }

    pub fn text(text: &str) -> Self {
        Content::String(text.into()).into()
    }

    pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Node)>) -> Self {
        Content::Map(entries.into_iter().map(|(key, node)| (key.into(), node)).collect()).into()
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|(name, _)| name == key.as_bytes()).map(|(_, node)| node)
    }

    /// Sets an entry of a map.
    pub fn set(&mut self, key: &str, node: Node) {
        if let Content::Map(entries) = &mut self.content {
            entries.retain(|(name, _)| name != key.as_bytes());
            entries.push((key.into(), node));
        }
    }

    pub fn to_text(&self) -> Vec<u8> {
        let mut text = Vec::new();
        self.write(&mut Writer::new(&mut text, YsonFormat::Text));
        text
    }

    fn write(&self, out: &mut Writer<'_>) {
        if !self.attributes.is_empty() {
            out.begin_attributes();
            write_entries(&self.attributes, out);
            out.end_attributes();
        }
        match &self.content {
            Content::Entity => out.write_entity(),
            Content::Bool(value) => out.write_bool(*value),
            Content::Int(value) => out.write_i64(*value),
            Content::Uint(value) => out.write_u64(*value),
            Content::Double(value) => out.write_f64(*value),
            Content::String(value) => out.write_string(value),
            Content::List(items) => {
                out.begin_list();
                for item in items {
                    item.write(out);
                    out.item_separator();
                }
                out.end_list();
            }
            Content::Map(entries) => {
                out.begin_map();
                write_entries(entries, out);
                out.end_map();
            }
        }
    }
}

fn write_entries(entries: &Entries, out: &mut Writer<'_>) {
    for (key, node) in entries {
        out.write_string(key);
        out.key_value_separator();
        node.write(out);
        out.item_separator();
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    line: usize,
}

impl<'a> Parser<'a> {
    fn malformed(&self, cause: impl Into<String>) -> Malformed {
        Malformed { line: self.line, cause: cause.into() }
    }

    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes.min(self.rest.len()));
        self.line += passed.iter().filter(|byte| **byte == b'\n').count();
        self.rest = rest;
    }

    /// Moves to the next token, and gives its first byte.
    fn peek(&mut self) -> Option<u8> {
        let mut reader = Reader::new(self.rest, YsonFormat::Text);
        let byte = reader.peek_byte().ok();
        self.advance(reader.position());
        byte
    }

    fn skip(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.advance(usize::from(is_next));
        is_next
    }

    fn token(&mut self) -> Result<Token<'a>, Malformed> {
        let first = self.peek().ok_or_else(|| self.malformed("it ends too soon"))?;
        let format = if (1..=6).contains(&first) { YsonFormat::Binary } else { YsonFormat::Text };
        let mut reader = Reader::new(self.rest, format);
        let token = reader.next_token().map_err(|error| match error {
            YsonError::Eof | YsonError::UnexpectedEof(_) => self.malformed("a value has no end"),
            _ => {
                let line = self.rest.split(|byte| b"\r\n".contains(byte)).next().unwrap_or(&[]);
                let start = String::from_iter(String::from_utf8_lossy(line).chars().take(30));
                self.malformed(format!("{start:?} is not YSON. Put text in double quotes"))
            }
        })?;
        self.advance(reader.position());
        Ok(token)
    }

    fn node(&mut self, depth: usize) -> Result<Node, Malformed> {
        if depth > MAX_DEPTH {
            return Err(self.malformed(format!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        let attributes = if self.skip(b'<') { self.entries(b'>', depth)? } else { Vec::new() };
        let token = self.token()?;
        let line = self.line;
        let content = match token {
            Token::Entity => Content::Entity,
            Token::Boolean(value) => Content::Bool(value),
            Token::Int64(value) => Content::Int(value),
            Token::Uint64(value) => Content::Uint(value),
            Token::Double(value) => Content::Double(value),
            Token::String(value) => Content::String(value.into_owned()),
            Token::BeginMap => Content::Map(self.entries(b'}', depth)?),
            Token::BeginList => Content::List(self.items(b']', |parser| parser.node(depth + 1))?),
            _ => return Err(self.malformed("a value is missing")),
        };
        Ok(Node { line, attributes, content })
    }

    fn entries(&mut self, closing: u8, depth: usize) -> Result<Entries, Malformed> {
        self.items(closing, |parser| {
            let Token::String(key) = parser.token()? else {
                return Err(parser.malformed(format!("a key or {} is missing", closing as char)));
            };
            let line = parser.line;
            if !parser.skip(b'=') {
                let cause = format!("= is missing after {:?}", String::from_utf8_lossy(&key));
                return Err(Malformed { line, cause });
            }
            Ok((key.into_owned(), Node { line, ..parser.node(depth + 1)? }))
        })
    }

    fn items<T>(
        &mut self,
        closing: u8,
        mut item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let (mut items, opened) = (Vec::new(), self.line);
        let (mut is_separated, mut ended) = (true, opened);
        while !self.skip(closing) {
            let closing = closing as char;
            if self.peek().is_none() {
                let cause = format!("what opens here has no closing {closing}");
                return Err(Malformed { line: opened, cause });
            }
            if !is_separated {
                return Err(Malformed { line: ended, cause: format!("; or {closing} is missing") });
            }
            items.push(item(self)?);
            ended = self.line;
            is_separated = self.skip(b';');
        }
        Ok(items)
    }
}
