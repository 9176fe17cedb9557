//! The throughput ratios as a bar chart.

const SERIES: [(&str, &str); 2] =
    [("÷ PgBouncer with row security", "#1f6feb"), ("÷ row security with no proxy", "#9aa7b4")];
const LEFT: f64 = 260.0;
const WIDEST: f64 = 400.0;
const ROW: usize = 40;
const TOP: usize = 56;

pub fn svg(bars: &[(&str, [f64; 2])]) -> String {
    let unit = WIDEST / bars.iter().flat_map(|(_, ratios)| *ratios).fold(1.0, f64::max);
    let (bottom, even) = (TOP + ROW * bars.len(), LEFT + unit);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="13">"#,
            bottom + 24
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="12" y="20" font-weight="bold">Pactgate's throughput; above 1 it is faster</text>"#.to_owned(),
        format!(r#"<path d="M{even:.0} {}V{bottom}" stroke="black" stroke-dasharray="3"/>"#, TOP - 6),
        format!(r#"<text x="{even:.0}" y="{}" text-anchor="middle">1</text>"#, bottom + 14),
    ];
    for (series, (label, colour)) in SERIES.into_iter().enumerate() {
        let x = 12 + 248 * series;
        lines.push(format!(
            r#"<path d="M{x} 30h12v12h-12z" fill="{colour}"/><text x="{}" y="41">{label}</text>"#,
            x + 18
        ));
        for (row, (_, ratios)) in bars.iter().enumerate() {
            let (y, ratio) = (TOP + ROW * row + 15 * series, ratios[series]);
            let (width, text_x) = (ratio * unit, LEFT + ratio.max(1.0) * unit + 6.0);
            lines.push(format!(
                r#"<path d="M{LEFT} {y}h{width:.0}v14H{LEFT}z" fill="{colour}"/><text x="{text_x:.0}" y="{}">{ratio:.2}</text>"#,
                y + 12
            ));
        }
    }
    for (row, (name, _)) in bars.iter().enumerate() {
        lines.push(format!(r#"<text x="12" y="{}">{name}</text>"#, TOP + ROW * row + 19));
    }
    lines.join("\n") + "\n</svg>\n"
}
