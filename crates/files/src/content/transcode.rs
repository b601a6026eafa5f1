//! Encodings whose bytes can be mistaken for line ends or quotes become UTF-8 before cutting.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Stream;

/// Never valid in UTF-8, so the record that holds it is refused.
const MALFORMED: u8 = 0xff;

/// The encoding to convert from, given the first bytes. Single-byte encodings are left for the
/// parser, which keeps their files seekable.
pub(super) fn needed(start: &[u8], stated: Option<&'static Encoding>) -> Option<&'static Encoding> {
    match (start, stated) {
        ([0xff, 0xfe, ..], _) => Some(UTF_16LE),
        ([0xfe, 0xff, ..], _) => Some(UTF_16BE),
        ([0xef, 0xbb, 0xbf, ..] | b"PAR1", _) => None,
        (_, Some(stated)) => (stated != UTF_8 && !stated.is_single_byte()).then_some(stated),
        ([1..=255, 0, 1..=255, 0], None) => Some(UTF_16LE),
        ([0, 1..=255, 0, 1..=255], None) => Some(UTF_16BE),
        _ => None,
    }
}

pub(super) struct ToUtf8 {
    source: BufReader<Stream>,
    decoder: Decoder,
    decoded: Cursor<Vec<u8>>,
    finished: bool,
    /// The content so far ends in a carriage return.
    after_return: bool,
}

impl ToUtf8 {
    pub fn new(source: Stream, encoding: &'static Encoding) -> Self {
        Self {
            source: BufReader::new(source),
            decoder: encoding.new_decoder_without_bom_handling(),
            decoded: Cursor::default(),
            finished: false,
            after_return: false,
        }
    }
}

impl Read for ToUtf8 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() && !self.finished {
            let input = self.source.fill_buf()?;
            self.finished = input.is_empty();
            let mut output = vec![0; input.len() * 3 + 16];
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(input, &mut output, self.finished);
            self.source.consume(read);
            output.truncate(written);
            // Half a character at the very end marks its line as unfinished. After a carriage
            // return it is most likely half of the line feed.
            let half_a_line_feed = self.finished && self.after_return;
            if matches!(result, DecoderResult::Malformed(..)) && !half_a_line_feed {
                output.push(MALFORMED);
            }
            if let Some(last) = output.last() {
                self.after_return = *last == b'\r';
            }
            self.decoded = Cursor::new(output);
        }
        self.decoded.read(buffer)
    }
}
