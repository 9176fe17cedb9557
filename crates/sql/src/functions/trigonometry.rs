//! Trigonometry in degrees, which is exact at 30, 45 and 60, and the inverse hyperbolic functions.

use std::f64::consts::{LN_2, PI};

use super::arguments::Arguments;
use super::math::partial;
use super::table::Kind::Float8;
use super::table::{Overload, fallible};
use crate::value::Value;

/// From here on, 1 is lost beside the square.
const HUGE: f64 = 268_435_456.0;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("sind", &[Float8], Float8, |args, _| partial(args, |angle| sine_cosine(angle).0)),
    fallible("cosd", &[Float8], Float8, |args, _| partial(args, |angle| sine_cosine(angle).1)),
    fallible("tand", &[Float8], Float8, |args, _| partial(args, |angle| tangent(angle, false))),
    fallible("cotd", &[Float8], Float8, |args, _| partial(args, |angle| tangent(angle, true))),
    fallible("asind", &[Float8], Float8, |args, _| partial(args, arcsine)),
    fallible("acosd", &[Float8], Float8, |args, _| partial(args, arccosine)),
    fallible("atand", &[Float8], Float8, |args, _| partial(args, |slope| degrees(slope.atan()))),
    fallible("atan2d", &[Float8, Float8], Float8, |args, _| {
        Ok(Value::Float(degrees(args.float(0)?.atan2(args.float(1)?))))
    }),
    fallible("asinh", &[Float8], Float8, |args, _| partial(args, asinh)),
    fallible("acosh", &[Float8], Float8, |args, _| partial(args, acosh)),
    fallible("atanh", &[Float8], Float8, |args, _| partial(args, atanh)),
];

fn degrees(radians: f64) -> f64 {
    radians / 1_f64.atan() * 45.0
}

/// The sine and cosine of 0 to 90 degrees, each scaled so that it is exactly a half where it
/// should be.
fn acute(angle: f64) -> (f64, f64) {
    let radians = |angle: f64| angle * (PI / 180.0);
    let sine = |angle: f64| radians(angle).sin() / radians(30.0).sin() / 2.0;
    let cosine =
        |angle: f64| 1.0 - (1.0 - radians(angle).cos()) / (1.0 - radians(60.0).cos()) / 2.0;
    (
        if angle <= 30.0 { sine(angle) } else { cosine(90.0 - angle) },
        if angle <= 60.0 { cosine(angle) } else { sine(90.0 - angle) },
    )
}

fn sine_cosine(angle: f64) -> (f64, f64) {
    let turn = angle % 360.0;
    if turn == 0.0 {
        return (turn, 1.0);
    }
    let half = turn.abs().min(360.0 - turn.abs());
    let (sine, cosine) = acute(half.min(180.0 - half));
    let is_below = (turn < 0.0) != (turn.abs() > 180.0);
    (if is_below { -sine } else { sine }, if half > 90.0 { -cosine } else { cosine })
}

/// Adding zero turns a negative zero into a positive one.
fn tangent(angle: f64, inverted: bool) -> f64 {
    let ratio = |(sine, cosine): (f64, f64)| if inverted { cosine / sine } else { sine / cosine };
    ratio(sine_cosine(angle)) / ratio(acute(45.0)) + 0.0
}

fn arcsine(value: f64) -> f64 {
    let size = value.abs();
    let angle =
        if size <= 0.5 { size.asin() / 0.5_f64.asin() * 30.0 } else { 90.0 - arccosine(size) };
    angle.copysign(value)
}

fn arccosine(value: f64) -> f64 {
    if value <= 0.5 { 90.0 - arcsine(value) } else { value.acos() / 0.5_f64.acos() * 60.0 }
}

// Rust's own inverses use other identities than C's, and so differ in the last digit.

fn asinh(value: f64) -> f64 {
    let (size, square) = (value.abs(), value * value);
    let result = if size > HUGE {
        size.ln() + LN_2
    } else if size > 2.0 {
        (2.0 * size + 1.0 / ((square + 1.0).sqrt() + size)).ln()
    } else {
        (size + square / (1.0 + (1.0 + square).sqrt())).ln_1p()
    };
    result.copysign(value)
}

fn acosh(value: f64) -> f64 {
    let excess = value - 1.0;
    if value < 1.0 {
        f64::NAN
    } else if value >= HUGE {
        value.ln() + LN_2
    } else if value > 2.0 {
        (2.0 * value - 1.0 / (value + (value * value - 1.0).sqrt())).ln()
    } else {
        (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p()
    }
}

fn atanh(value: f64) -> f64 {
    let (size, double) = (value.abs(), 2.0 * value.abs());
    let ratio =
        if size < 0.5 { double + double * size / (1.0 - size) } else { double / (1.0 - size) };
    (0.5 * ratio.ln_1p()).copysign(value)
}
