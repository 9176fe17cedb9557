//! Conditions over named facts, as a binary decision diagram. Equal conditions are one node.

use std::collections::{HashMap, HashSet};

pub(super) type Formula = usize;
pub(super) const FALSE: Formula = 0;
pub(super) const TRUE: Formula = 1;

pub(super) const MAX_STEPS: usize = 2_000_000;

#[derive(Debug, Default)]
pub(super) struct Logic {
    has_given_up: bool,
    facts: Vec<String>,
    /// A fact, and the formula if it is false and if it is true. A formula is its index plus 2.
    nodes: Vec<(usize, Formula, Formula)>,
    known: HashMap<(usize, Formula, Formula), Formula>,
    choices: HashMap<[Formula; 3], Formula>,
}

impl Logic {
    /// Whether it has given up, so that no later formula means anything.
    pub fn is_exhausted(&self) -> bool {
        self.has_given_up || self.steps() > MAX_STEPS
    }

    pub fn steps(&self) -> usize {
        self.choices.len()
    }

    /// A copy that can only be asked about the formulas so far, and so is smaller.
    pub fn finished(&self) -> Self {
        let has_given_up = self.is_exhausted();
        Self {
            has_given_up,
            facts: self.facts.clone(),
            nodes: self.nodes.clone(),
            ..Self::default()
        }
    }

    pub fn give_up(&mut self) {
        self.has_given_up = true;
    }

    pub fn fact(&mut self, name: String) -> Formula {
        let index = self.facts.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.facts.push(name);
            self.facts.len() - 1
        });
        self.node(index, FALSE, TRUE)
    }

    fn node(&mut self, fact: usize, no: Formula, yes: Formula) -> Formula {
        if no == yes {
            return no;
        }
        *self.known.entry((fact, no, yes)).or_insert_with(|| {
            self.nodes.push((fact, no, yes));
            self.nodes.len() + 1
        })
    }

    fn parts(&self, formula: Formula) -> Option<(usize, Formula, Formula)> {
        self.nodes.get(formula.checked_sub(2)?).copied()
    }

    /// If the first then the second, else the third.
    pub fn choose(&mut self, operands @ [test, then, otherwise]: [Formula; 3]) -> Formula {
        if test <= TRUE || then == otherwise || self.is_exhausted() {
            return if test == TRUE { then } else { otherwise };
        }
        if let Some(known) = self.choices.get(&operands) {
            return *known;
        }
        // The newest fact goes on top, so that adding a rule to a formula costs little.
        let fact =
            operands.iter().filter_map(|operand| Some(self.parts(*operand)?.0)).max().unwrap_or(0);
        let [no, yes] = [false, true].map(|truth| {
            let given = operands.map(|operand| match self.parts(operand) {
                Some((top, _, yes)) if top == fact && truth => yes,
                Some((top, no, _)) if top == fact => no,
                _ => operand,
            });
            self.choose(given)
        });
        let formula = self.node(fact, no, yes);
        self.choices.insert(operands, formula);
        formula
    }

    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose([a, b, FALSE])
    }

    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose([a, TRUE, b])
    }

    /// `a` and not `b`.
    pub fn without(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose([b, FALSE, a])
    }

    /// Whether it can be true, when `given` settles some of the facts.
    pub fn can_hold(&self, formula: Formula, given: impl Fn(&str) -> Option<bool>) -> bool {
        let mut waiting = vec![formula];
        let mut seen = HashSet::new();
        while let Some(next) = waiting.pop() {
            match self.parts(next) {
                None if next == TRUE => return true,
                Some((fact, no, yes)) if seen.insert(next) => {
                    let truth = self.facts.get(fact).and_then(|name| given(name));
                    waiting.extend(
                        (truth != Some(true))
                            .then_some(no)
                            .into_iter()
                            .chain((truth != Some(false)).then_some(yes)),
                    );
                }
                _ => {}
            }
        }
        false
    }
}
