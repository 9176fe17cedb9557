//! The catalog's functions whose answers are the same in every database.

use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Value;

use super::oid;
use crate::catalog::rows::Cell;

/// By their numbers. After a colon stands the most bytes in a character, where that is not 1.
const ENCODINGS: &str = "SQL_ASCII EUC_JP:3 EUC_CN:3 EUC_KR:3 EUC_TW:4 EUC_JIS_2004:3 UTF8:4 \
    MULE_INTERNAL:4 LATIN1 LATIN2 LATIN3 LATIN4 LATIN5 LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 \
    WIN1258 WIN866 WIN874 KOI8R WIN1251 WIN1252 ISO_8859_5 ISO_8859_6 ISO_8859_7 ISO_8859_8 \
    WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS:2 BIG5:2 GBK:2 UHC:2 GB18030:4 JOHAB:3 \
    SHIFT_JIS_2004:2";

/// Other names of encodings, as [`cleaned`] leaves them.
const ALIASES: &str = "unicode=utf8 iso88591=latin1 iso88592=latin2 iso88593=latin3 \
    iso88594=latin4 iso88599=latin5 iso885910=latin6 iso885913=latin7 iso885914=latin8 \
    iso885915=latin9 iso885916=latin10 koi8=koi8r alt=win866 win=win1251 abc=win1258 tcvn=win1258 \
    tcvn5712=win1258 vscii=win1258 mskanji=sjis shiftjis=sjis win932=sjis win936=gbk win949=uhc \
    win950=big5";

/// The kinds of token that the default parser of text search finds, from 1.
const TOKENS: &str = "asciiword word numword email url host sfloat version hword_numpart \
    hword_part hword_asciipart blank tag protocol numhword asciihword hword url_path file float \
    int uint entity";
const DEFAULT_PARSER: i64 = 3722;
const LONGEST_NAME: usize = 63;

pub(super) fn answer(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Array, Int, Null, Record, Text};
    Some(match (name, arguments) {
        ("getdatabaseencoding", _) => "UTF8".cell(),
        ("pg_encoding_to_char", [Int(number)]) => {
            encoding(*number).map_or("", |(name, _)| name).cell()
        }
        ("pg_encoding_max_length", [Int(number)]) => {
            encoding(*number).and_then(|(_, bytes)| bytes.parse().ok()).map_or(Null, Int)
        }
        ("pg_char_to_encoding", [Text(name)]) => encoding_number(name).map_or(Int(-1), Int),
        // The catalog has no other id of this kind.
        ("mxid_age", [Int(0)]) => i32::MAX.cell(),
        ("txid_snapshot_xmin", [Text(snapshot)]) => Int(bound(snapshot, 0)?),
        ("txid_snapshot_xmax", [Text(snapshot)]) => Int(bound(snapshot, 1)?),
        ("pg_snapshot_xmin", [Text(snapshot)]) => Text(bound(snapshot, 0)?.to_string()),
        ("pg_snapshot_xmax", [Text(snapshot)]) => Text(bound(snapshot, 1)?.to_string()),
        ("nameconcatoid", [Text(name), Int(number)]) => {
            let (name, suffix) = (truncate_name(name), format!("_{}", oid(number)));
            let kept = name.get(..name.floor_char_boundary(LONGEST_NAME - suffix.len()))?;
            Text(format!("{kept}{suffix}"))
        }
        ("pg_options_to_table", [Array(options)]) => {
            let row = |option: &Value| {
                let Text(option) = option else { return None };
                let mut parts = option.splitn(2, '=');
                Some(Record(vec![parts.next().cell(), parts.next().cell()]))
            };
            Array(options.iter().map(row).collect::<Option<_>>()?)
        }
        ("ts_token_type", [parser]) if [Int(DEFAULT_PARSER), "default".cell()].contains(parser) => {
            let row = |(number, alias): (i64, &str)| Record(vec![Int(number), alias.cell(), Null]);
            Array((1..).zip(TOKENS.split(' ')).map(row).collect())
        }
        _ => return None,
    })
}

/// Its name, and the most bytes in a character.
fn encoding(number: i64) -> Option<(&'static str, &'static str)> {
    let entry = ENCODINGS.split(' ').nth(usize::try_from(number).ok()?)?;
    Some(entry.split_once(':').unwrap_or((entry, "1")))
}

fn cleaned(name: &str) -> String {
    let kept = name.chars().filter(char::is_ascii_alphanumeric);
    String::from_iter(kept).to_ascii_lowercase().replace("windows", "win")
}

fn encoding_number(name: &str) -> Option<i64> {
    let name = cleaned(name);
    let mut aliases = ALIASES.split(' ').filter_map(|pair| pair.split_once('='));
    let wanted = aliases.find(|(alias, _)| *alias == name).map_or(name.as_str(), |(_, own)| own);
    let mut known = (0..).map_while(|number| Some((number, encoding(number)?.0)));
    known.find(|(_, own)| cleaned(own) == wanted).map(|(number, _)| number)
}

/// The first or the second number of a snapshot such as `10:20:14`.
fn bound(snapshot: &str, at: usize) -> Option<i64> {
    snapshot.split(':').nth(at)?.parse().ok()
}
