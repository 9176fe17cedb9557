//! The encodings that a client may choose. Engines and the gateway know only UTF-8.

use std::sync::LazyLock;

use encoding_rs as web;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::settings::invalid;

/// The names of PostgreSQL's other encodings. They have several bytes to a character, and
/// `encoding_rs` has only the web's variants of their tables.
const UNSUPPORTED: &str = "big5 euccn eucjis2004 eucjp euckr euctw gb18030 gbk johab mskanji \
    muleinternal shiftjis shiftjis2004 sjis uhc win932 win936 win949 win950";

static TABLES: LazyLock<[Table; 27]> = LazyLock::new(|| {
    [
        ("LATIN1", "iso88591", web::WINDOWS_1252),
        ("LATIN2", "iso88592", web::ISO_8859_2),
        ("LATIN3", "iso88593", web::ISO_8859_3),
        ("LATIN4", "iso88594", web::ISO_8859_4),
        ("LATIN5", "iso88599", web::WINDOWS_1254),
        ("LATIN6", "iso885910", web::ISO_8859_10),
        ("LATIN7", "iso885913", web::ISO_8859_13),
        ("LATIN8", "iso885914", web::ISO_8859_14),
        ("LATIN9", "iso885915", web::ISO_8859_15),
        ("LATIN10", "iso885916", web::ISO_8859_16),
        ("ISO_8859_5", "", web::ISO_8859_5),
        ("ISO_8859_6", "", web::ISO_8859_6),
        ("ISO_8859_7", "", web::ISO_8859_7),
        ("ISO_8859_8", "", web::ISO_8859_8),
        ("KOI8R", "koi8", web::KOI8_R),
        ("KOI8U", "", web::KOI8_U),
        ("WIN866", "alt", web::IBM866),
        ("WIN874", "", web::WINDOWS_874),
        ("WIN1250", "", web::WINDOWS_1250),
        ("WIN1251", "win", web::WINDOWS_1251),
        ("WIN1252", "", web::WINDOWS_1252),
        ("WIN1253", "", web::WINDOWS_1253),
        ("WIN1254", "", web::WINDOWS_1254),
        ("WIN1255", "", web::WINDOWS_1255),
        ("WIN1256", "", web::WINDOWS_1256),
        ("WIN1257", "", web::WINDOWS_1257),
        ("WIN1258", "abc tcvn tcvn5712 vscii", web::WINDOWS_1258),
    ]
    .map(|(name, aliases, nearest)| Table::new(name, aliases, nearest))
});

/// An encoding of one byte to a character, whose lower half is ASCII.
#[derive(Debug)]
pub(crate) struct Table {
    name: &'static str,
    aliases: &'static str,
    /// The character of each byte.
    characters: Vec<Option<char>>,
    /// The same, in the order of the characters.
    bytes: Vec<(char, u8)>,
}

/// The table of a client's encoding, or `None` if it takes UTF-8 as it is.
pub(crate) type Encoding = Option<&'static Table>;

/// An encoding by any of its names, with the one that PostgreSQL shows.
pub(crate) fn encoding_named(name: &str) -> Result<(&'static str, Encoding), SqlError> {
    let bare = |name: &str| {
        name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase()
    };
    let wanted = bare(name).replace("windows", "win");
    let is_among = |names: &str| names.split_whitespace().any(|known| known == wanted);
    match wanted.as_str() {
        "utf8" | "unicode" => Ok(("UTF8", None)),
        // PostgreSQL too sends its own bytes to such a client.
        "sqlascii" => Ok(("SQL_ASCII", None)),
        _ if is_among(UNSUPPORTED) => {
            Err(SqlError::unsupported(format_args!("the encoding \"{name}\""))
                .with_hint("Use UTF8, or an encoding of one byte to a character."))
        }
        _ => TABLES
            .iter()
            .find(|table| bare(table.name) == wanted || is_among(table.aliases))
            .map(|table| (table.name, Some(table)))
            .ok_or_else(|| invalid("client_encoding", name)),
    }
}

fn untranslatable(bytes: &[u8], from: &str, to: &str) -> SqlError {
    let bytes = Vec::from_iter(bytes.iter().map(|byte| format!("0x{byte:02x}"))).join(" ");
    let message = format!(
        "character with byte sequence {bytes} in encoding \"{from}\" has no equivalent in \
         encoding \"{to}\""
    );
    SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
}

impl Table {
    /// PostgreSQL's table, from the nearest of the web's.
    fn new(name: &'static str, aliases: &'static str, nearest: &'static web::Encoding) -> Self {
        let is_control = |character: &char| ('\u{80}'..='\u{9f}').contains(character);
        let character = |byte: u8| match (name, byte) {
            // The web reads these as Windows does.
            ("LATIN1" | "LATIN5", 0x80..=0x9f) => Some(char::from(byte)),
            ("KOI8U", 0xae) => Some('\u{255d}'),
            ("KOI8U", 0xbe) => Some('\u{256c}'),
            ("WIN1255", 0xca) => None,
            _ => nearest
                .decode_without_bom_handling_and_without_replacement(&[byte])?
                .chars()
                .next()
                // The web fills the gaps in Windows's tables with control characters.
                .filter(|character| !(name.starts_with("WIN") && is_control(character))),
        };
        let characters = Vec::from_iter((0..=u8::MAX).map(character));
        let pairs = characters.iter().zip(0..=u8::MAX);
        let mut bytes = Vec::from_iter(pairs.filter_map(|(known, byte)| Some(((*known)?, byte))));
        bytes.sort_unstable();
        Self { name, aliases, characters, bytes }
    }

    fn byte(&self, character: char) -> Option<u8> {
        if character.is_ascii() {
            return u8::try_from(character).ok();
        }
        let index = self.bytes.binary_search_by_key(&character, |(known, _)| *known).ok()?;
        self.bytes.get(index).map(|(_, byte)| *byte)
    }

    /// The client's text as UTF-8.
    pub fn decode(&self, text: &[u8]) -> Result<Vec<u8>, SqlError> {
        let character = |byte: &u8| {
            let found = self.characters.get(usize::from(*byte)).copied().flatten();
            found.ok_or_else(|| untranslatable(&[*byte], self.name, "UTF8"))
        };
        text.iter().map(character).collect::<Result<String, _>>().map(String::into_bytes)
    }

    /// UTF-8 as the client's text.
    pub fn encode(&self, text: &[u8]) -> Result<Vec<u8>, SqlError> {
        let byte = |character: char| {
            let missing = || untranslatable(character.to_string().as_bytes(), "UTF8", self.name);
            self.byte(character).ok_or_else(missing)
        };
        std::str::from_utf8(text).map_err(|_| SqlError::not_utf8())?.chars().map(byte).collect()
    }

    /// As [`Table::encode`], with `?` for each character that the client does not have.
    pub fn encode_roughly(&self, text: &[u8]) -> Vec<u8> {
        let text = String::from_utf8_lossy(text);
        text.chars().map(|character| self.byte(character).unwrap_or(b'?')).collect()
    }
}
