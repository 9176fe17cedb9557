//! Digests, random UUIDs, and conversions between bytes and text.

use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::arguments::{Arguments, check_size, invalid_parameter};
use super::call::Call;
use super::table::Kind::{Bytea, Each, Int4, Int8, Text, Uuid};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// The bytes that fill a line of 76 characters.
const BASE64_LINE: usize = 57;
const BLANKS: [char; 4] = [' ', '\t', '\n', '\r'];

pub(super) const OVERLOADS: &[Overload] = &[
    safe("md5", &[Each], Text, md5_hex).each(&[Text, Bytea]),
    safe("sha224", &[Bytea], Bytea, digest::<Sha224>),
    safe("sha256", &[Bytea], Bytea, digest::<Sha256>),
    safe("sha384", &[Bytea], Bytea, digest::<Sha384>),
    safe("sha512", &[Bytea], Bytea, digest::<Sha512>),
    safe("gen_random_uuid", &[], Uuid, random_uuid).volatile(),
    fallible("convert_from", &[Bytea, Text], Text, convert_from),
    fallible("encode", &[Bytea, Text], Text, encode),
    fallible("decode", &[Text, Text], Bytea, decode),
    fallible("convert_to", &[Text, Text], Bytea, convert_to),
    safe("to_hex", &[Int4], Text, |args, _| Ok(Value::Text(format!("{:x}", args.int(0)? as i32)))),
    safe("to_hex", &[Int8], Text, |args, _| Ok(Value::Text(format!("{:x}", args.int(0)?)))),
];

fn md5_hex(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Text(hex::encode(Md5::digest(args.bytes(0)?))))
}

fn digest<Algorithm: Digest>(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Bytes(Algorithm::digest(args.bytes(0)?).to_vec()))
}

/// Six bits say that it is of version 4.
fn random_uuid(_: &[Value], call: &Call) -> Result<Value> {
    let bits = (rand::random::<u128>() & !(0xF000_C000 << 48)) | (0x4000_8000 << 48);
    Value::parse(&format!("{bits:032x}"), &Type::Uuid, call.conventions())
}

/// Whether the second argument names LATIN1. The only other encoding known here is UTF8.
fn is_latin1(args: &[Value]) -> Result<bool> {
    match args.text(1)?.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "unicode" => Ok(false),
        "latin1" | "iso88591" => Ok(true),
        _ => Err(SqlError::unsupported("converting an encoding other than UTF8 and LATIN1")),
    }
}

fn convert_to(args: &[Value], _: &Call) -> Result<Value> {
    if !is_latin1(args)? {
        return Ok(Value::Bytes(args.bytes(0)?.to_vec()));
    }
    let bytes: Result<Vec<u8>, _> = args.text(0)?.chars().map(u8::try_from).collect();
    bytes.map(Value::Bytes).map_err(|_| {
        let message = "a character has no equivalent in encoding \"LATIN1\"";
        SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
    })
}

fn convert_from(args: &[Value], _: &Call) -> Result<Value> {
    let bytes = args.bytes(0)?;
    let text = if is_latin1(args)? {
        Some(bytes.iter().copied().map(char::from).collect())
    } else {
        String::from_utf8(bytes.to_vec()).ok()
    };
    text.filter(|_| !bytes.contains(&0)).map(Value::Text).ok_or_else(SqlError::not_utf8)
}

fn unknown_encoding(name: &str) -> SqlError {
    invalid_parameter(format!("unrecognized encoding: \"{name}\""))
}

fn encode(args: &[Value], _: &Call) -> Result<Value> {
    let bytes = args.bytes(0)?;
    let name = args.text(1)?;
    check_size(bytes.len())?;
    Ok(Value::Text(match name.to_ascii_lowercase().as_str() {
        "hex" => hex::encode(bytes),
        "base64" => to_base64(bytes),
        "escape" => to_escapes(bytes),
        _ => return Err(unknown_encoding(name)),
    }))
}

fn decode(args: &[Value], call: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let name = args.text(1)?;
    match name.to_ascii_lowercase().as_str() {
        "hex" => from_hex(text).map(Value::Bytes),
        "base64" => from_base64(text).map(Value::Bytes),
        "escape" if text.starts_with(r"\x") => Err(SqlError::new(
            SqlState::INVALID_TEXT_REPRESENTATION,
            "invalid input syntax for type bytea",
        )),
        "escape" => Value::parse(text, &Type::Bytea, call.conventions()),
        _ => Err(unknown_encoding(name)),
    }
}

fn to_escapes(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        match byte {
            0 | 128.. => text.push_str(&format!("\\{byte:03o}")),
            b'\\' => text.push_str(r"\\"),
            _ => text.push(char::from(byte)),
        }
    }
    text
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for run in text.split(BLANKS) {
        bytes.extend(hex::decode(run).map_err(|_| invalid_parameter("invalid hexadecimal data"))?);
    }
    Ok(bytes)
}

fn to_base64(bytes: &[u8]) -> String {
    let mut text = String::new();
    for line in bytes.chunks(BASE64_LINE) {
        for group in line.chunks(3) {
            let bits = group.iter().fold(0_usize, |bits, &byte| (bits << 8) | usize::from(byte))
                << (8 * (3 - group.len()));
            for index in 0..4 {
                let symbol =
                    BASE64.get((bits >> (18 - 6 * index)) & 63).filter(|_| index <= group.len());
                text.push(symbol.copied().map_or('=', char::from));
            }
        }
        if line.len() == BASE64_LINE {
            text.push('\n');
        }
    }
    text
}

fn from_base64(text: &str) -> Result<Vec<u8>> {
    let invalid = || invalid_parameter("invalid base64 sequence");
    let symbols = text.replace(BLANKS, "");
    let data = symbols.trim_end_matches('=');
    if !symbols.len().is_multiple_of(4) || symbols.len() - data.len() > 2 {
        return Err(invalid());
    }
    let mut bytes = Vec::new();
    for group in data.as_bytes().chunks(4) {
        let mut bits = 0_u32;
        for symbol in group {
            bits = (bits << 6)
                | BASE64.iter().position(|known| known == symbol).ok_or_else(invalid)? as u32;
        }
        let [_, decoded @ ..] = (bits << (6 * (4 - group.len()))).to_be_bytes();
        bytes.extend(decoded.into_iter().take(group.len() - 1));
    }
    Ok(bytes)
}
