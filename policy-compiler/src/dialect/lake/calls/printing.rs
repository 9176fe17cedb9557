//! Values as Postgres prints them in its default style. None of it can fail, since the barrier
//! takes a cast to text to be safe. Only a document that is unfit to be read raises its error.

use pactgate_sql::error::Result;
use pactgate_sql::value::{SystemType, Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::calendar::{HOUR, MINUTE, SECOND};

/// What makes an array's item, or a record's field, need quotes.
const ITEM_NEEDS_QUOTES: &str = r#"\A\z|\A[nN][uU][lL][lL]\z|[{},"\\\x09-\x0d ]"#;
const FIELD_NEEDS_QUOTES: &str = r#"\A\z|[(),"\\\x09-\x0d ]"#;

/// Without the zeros at the end of a fraction.
pub(super) fn unpadded(text: &Fragment) -> Fragment {
    sql!("regexp_replace({text}, '([.][0-9]*[1-9])0+$|[.]0+$', '$1')", text)
}

impl Writer {
    /// A cast to text, except that a `char(n)` keeps its padding.
    pub fn printed(&self, x: &Fragment, from: &Type, zone: Zone) -> Result<Fragment> {
        let plain = self.cast(x, &Type::Text);
        Ok(match from {
            _ if from.is_string() => x.clone(),
            Type::Char | Type::Bit | Type::Varbit | Type::Uuid | Type::Json => x.clone(),
            Type::System(kind) if *kind != SystemType::Inet => x.clone(),
            Type::Jsonb => self.opened(x, Fragment::clone),
            Type::Oid(kind) if !kind.is_reference() => plain,
            Type::Bool
            | Type::Int2
            | Type::Int4
            | Type::Int8
            | Type::Numeric(Some(_))
            | Type::Date => plain,
            Type::Float4 | Type::Float8 => self.share(x, |x| self.printed_float(x, from)),
            Type::Numeric(None) | Type::Timestamp => unpadded(&plain),
            Type::Time => unpadded(&self.sent(x, from)),
            Type::Bytea => self.sent(x, from),
            Type::TimestampTz if zone == Zone::UTC => {
                sql!("({utc} || '+00')", utc = unpadded(&self.sent(x, from)))
            }
            Type::TimestampTz => self.share(x, |x| self.printed_instant(x, zone)),
            Type::Interval => self.share(x, |x| self.printed_interval(x)),
            Type::Array(element) if element.element().is_none() => self.try_share(x, |array| {
                let items = self.try_each("transform", array, |item| {
                    let text = self.output(item, element, zone)?;
                    Ok(self.in_quotes(&text, ITEM_NEEDS_QUOTES, r"\\$1"))
                })?;
                let items = sql!("array_join({items}, ',', 'NULL')", items);
                self.bounded(self.if_known(array, &self.enclosed("{", items, "}")))
            })?,
            Type::Record(record) if !record.fields.is_empty() => self.try_share(x, |row| {
                let fields = record.fields.iter().enumerate().map(|(at, (_, ty))| {
                    let text = self.output(&self.field(row, at), ty, zone)?;
                    Ok(self.in_quotes(&text, FIELD_NEEDS_QUOTES, "$1$1"))
                });
                let fields = self.array(&fields.collect::<Result<Vec<Fragment>>>()?);
                let text = self.enclosed("(", sql!("array_join({fields}, ',', '')", fields), ")");
                self.bounded(self.if_known(row, &text))
            })?,
            _ => return self.refuse(format_args!("a cast from {from} to text")),
        })
    }

    /// As its type's output function prints it, which for a boolean is one letter.
    pub(super) fn output(&self, x: &Fragment, ty: &Type, zone: Zone) -> Result<Fragment> {
        let text = self.printed(x, ty, zone)?;
        Ok(if *ty == Type::Bool { sql!("substr({text}, 1, 1)", text) } else { text })
    }

    /// A text that is not NULL, and may be of any length, between two marks.
    fn enclosed(&self, open: &str, text: Fragment, close: &str) -> Fragment {
        self.joined(&[self.text(open), text, self.text(close)])
    }

    /// In double quotes if it matches `need`, with `escape` for each quote and backslash.
    fn in_quotes(&self, text: &Fragment, need: &str, escape: &str) -> Fragment {
        self.share(text, |text| {
            sql!(
                "CASE WHEN {needs} THEN {quoted} ELSE {text} END",
                needs = self.matches(text, need),
                quoted = self.enclosed("\"", self.replaced(text, r#"(["\\])"#, escape), "\""),
                text
            )
        })
    }

    /// With the zone's offset, to as many fields as it needs.
    fn printed_instant(&self, x: &Fragment, zone: Zone) -> Fragment {
        let local = self.local(x, zone);
        let east = self.dialect.between("second", &self.local(x, Zone::UTC), &local);
        let offset = self.share(&east, |east| {
            let clock = self.clock(&sql!("({east} * {SECOND})", east));
            let shortest = self.replaced(&clock, r"(?::00)+\z", "");
            sql!("CASE WHEN {east} < 0 THEN '-' ELSE '+' END || {shortest}", east, shortest)
        });
        sql!("({moment} || {offset})", moment = unpadded(&self.cast(&local, &Type::Text)), offset)
    }

    /// Microseconds, which may be repeated, as `HH:MM:SS` with any fraction and without a sign.
    fn clock(&self, micros: &Fragment) -> Fragment {
        let digits = |count: Fragment, width: u8| {
            let text = self.cast(&sql!("abs({count})", count), &Type::Text);
            sql!("lpad({text}, greatest(length({text}), {width}), '0')", text)
        };
        unpadded(&sql!(
            "{hours} || ':' || {minutes} || ':' || {seconds} || '.' || {fraction}",
            hours = digits(self.quotient_by(micros, HOUR), 2),
            minutes = digits(sql!("{all} % 60", all = self.quotient_by(micros, MINUTE)), 2),
            seconds = digits(sql!("{all} % 60", all = self.quotient_by(micros, SECOND)), 2),
            fraction = digits(sql!("{micros} % {SECOND}", micros), 6)
        ))
    }

    /// A part that is zero is left out, and one that follows a negative part shows its plus.
    fn printed_interval(&self, x: &Fragment) -> Fragment {
        let [months, days, micros] = self.interval_parts(x);
        let counted = |count: &Fragment, unit: &str| {
            sql!(
                "CASE {count} WHEN 0 THEN NULL WHEN 1 THEN '1 {unit}' \
                 ELSE {digits} || ' {unit}s' END",
                digits = self.cast(count, &Type::Text),
                count
            )
        };
        let text = sql!(
            "concat_ws(' ', {whole_years}, {odd_months}, \
             CASE WHEN {months} < 0 AND {days} > 0 THEN '+' ELSE '' END || {whole_days}, \
             CASE WHEN {micros} < 0 THEN '-' \
             WHEN {micros} = 0 AND ({months} <> 0 OR {days} <> 0) THEN NULL \
             WHEN {days} < 0 OR {days} = 0 AND {months} < 0 THEN '+' ELSE '' END || {clock})",
            whole_years = counted(&self.quotient_by(&months, 12), "year"),
            odd_months = counted(&sql!("({months} % 12)", months), "mon"),
            whole_days = counted(&days, "day"),
            clock = self.clock(&micros),
            months,
            days,
            micros
        );
        self.if_known(x, &text)
    }
}
