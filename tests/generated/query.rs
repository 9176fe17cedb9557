//! Random queries over the two tables of a case. `#` stands for a small number.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

/// In these, `@` is the name of a source in sight.
const NUMBERS: [&str; 8] =
    ["@.id", "@.id", "@.k", "@.k", "@.code::int", "12 / @.size", "@.k + #", "@.amount"];
const TESTS: [&str; 6] = [
    "@.team = 'red'",
    "@.k is not null",
    "@.id in (#, #, 9)",
    "@.id between # and 12",
    "@.word like 'word%'",
    "@.k <> #",
];

struct Writer<'a> {
    rng: &'a mut StdRng,
    seed: u64,
    aliases: usize,
}

pub fn query(rng: &mut StdRng, seed: u64) -> String {
    Writer { rng, seed, aliases: 0 }.query()
}

pub fn filled(shape: &str, rng: &mut StdRng) -> String {
    shape.chars().map(|c| if c == '#' { rng.random_range('0'..'7') } else { c }).collect()
}

impl Writer<'_> {
    fn pick(&mut self, choices: &[&str], in_sight: &[String]) -> String {
        choices.choose(self.rng).unwrap().replace('@', in_sight.choose(self.rng).unwrap())
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("s{}", self.aliases)
    }

    /// Every source has all the columns of a table.
    fn source(&mut self, depth: u32) -> (String, String) {
        let alias = self.alias();
        let table = format!("{}{}", ["t", "u"].choose(self.rng).unwrap(), self.seed);
        if depth == 0 || self.rng.random_bool(0.55) {
            return (format!("{table} {alias}"), alias);
        }
        let (inner, name) = self.source(depth - 1);
        let filter = self.condition(std::slice::from_ref(&name), depth - 1);
        let query = match self.rng.random_range(0..5) {
            0 => format!("select * from {inner} where {filter}"),
            1 => format!("select distinct * from {inner}"),
            2 => format!("select * from {inner} union all select * from {inner} where {filter}"),
            3 => format!("with w as (select * from {inner} where {filter}) select * from w"),
            _ => format!(
                "select code::int as id, team, 6 / size as k, code, size, team as word, id as amount from {inner}"
            ),
        };
        (format!("({query}) {alias}"), alias)
    }

    fn condition(&mut self, in_sight: &[String], depth: u32) -> String {
        let number = self.pick(&NUMBERS, in_sight);
        let operator = *["=", "<", ">=", "<>"].choose(self.rng).unwrap();
        match self.rng.random_range(0..if depth == 0 { 4 } else { 9 }) {
            0 => self.pick(&TESTS, in_sight),
            1 | 2 => format!("{number} {operator} #"),
            3 => format!("{number} {operator} {}", self.pick(&NUMBERS, in_sight)),
            4 | 5 => {
                let connective = *["and", "or", "and not"].choose(self.rng).unwrap();
                format!(
                    "({} {connective} {})",
                    self.condition(in_sight, depth - 1),
                    self.condition(in_sight, depth - 1)
                )
            }
            form => {
                let (source, name) = self.source(depth - 1);
                let inner = self.pick(&NUMBERS, std::slice::from_ref(&name));
                let filter = self.condition(&[in_sight, &[name]].concat(), depth - 1);
                let not = *["", "not "].choose(self.rng).unwrap();
                match form {
                    6 => format!(
                        "{not}exists (select 1 from {source} where {inner} = {number} and {filter})"
                    ),
                    7 => format!("{number} {not}in (select {inner} from {source} where {filter})"),
                    _ => format!(
                        "{number} {operator} (select max({inner}) from {source} where {filter})"
                    ),
                }
            }
        }
    }

    fn query(&mut self) -> String {
        let (mut from, first) = self.source(2);
        let mut in_sight = vec![first];
        for _ in 0..self.rng.random_range(0..5) / 2 {
            let (source, name) = self.source(1);
            let kind =
                *["join", "join", "left join", "right join", "full join"].choose(self.rng).unwrap();
            let (left, right) =
                (self.pick(&NUMBERS, &in_sight), self.pick(&NUMBERS, std::slice::from_ref(&name)));
            in_sight.push(name);
            from += &match self.rng.random_range(0..4) {
                0 if in_sight.len() == 2 => format!(" {kind} {source} using (id)"),
                1 => format!(
                    " {kind} {source} on {left} = {right} and {}",
                    self.condition(&in_sight, 0)
                ),
                _ => format!(" {kind} {source} on {left} = {right}"),
            };
        }
        let filter = self.condition(&in_sight, 2);
        let (one, other) = (self.pick(&NUMBERS, &in_sight), self.pick(&NUMBERS, &in_sight));
        let key = self.pick(&["@.code", "@.size"], &in_sight);
        match self.rng.random_range(0..5) {
            0 | 1 => format!("select * from {from} where {filter}"),
            2 => format!("select {one}, rank() over (order by {other}) from {from}"),
            3 => format!(
                "select {key}, count(*), sum({one}) from {from} where {filter} group by 1 having 9 / ({key}::int * 2 - 1) <> #"
            ),
            _ => format!(
                "select {one} from {from} where {filter} except select {other} from {from} where {other} > #"
            ),
        }
    }
}
