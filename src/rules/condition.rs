//! One thing that a rule checks, with the value seen and its bound. `explain` prints these.

use std::fmt;

use crate::{
    model::units::Unit,
    signals::{Failures, Measure, Truth},
};

#[derive(Clone, Debug)]
pub struct Condition {
    pub name: &'static str,
    pub truth: Truth,
    pub test: Test,
}

#[derive(Clone, Debug)]
pub enum Test {
    Fact,
    Comparison { seen: Option<f64>, relation: &'static str, bound: Option<f64>, unit: Unit },
    AnyOf(Vec<Condition>),
    AllOf(Vec<Condition>),
}

fn compare(
    name: &'static str,
    seen: Measure,
    relation: &'static str,
    bound: Measure,
    test: fn(Measure, Measure) -> Truth,
) -> Condition {
    let comparison = Test::Comparison { seen: seen.get(), relation, bound: bound.get(), unit: Unit::Count };
    Condition { name, truth: test(seen, bound), test: comparison }
}

pub fn at_least(name: &'static str, seen: impl Into<Measure>, bound: impl Into<Measure>) -> Condition {
    compare(name, seen.into(), "at least", bound.into(), Measure::at_least)
}

pub fn above(name: &'static str, seen: impl Into<Measure>, bound: impl Into<Measure>) -> Condition {
    compare(name, seen.into(), "over", bound.into(), Measure::above)
}

pub fn at_most(name: &'static str, seen: impl Into<Measure>, bound: impl Into<Measure>) -> Condition {
    compare(name, seen.into(), "at most", bound.into(), Measure::at_most)
}

pub fn below(name: &'static str, seen: impl Into<Measure>, bound: impl Into<Measure>) -> Condition {
    compare(name, seen.into(), "under", bound.into(), Measure::below)
}

/// A length of time that must reach `needed` seconds. From `odd` seconds on, it is pending.
pub fn lasted(name: &'static str, seconds: impl Into<Measure>, odd: f64, needed: f64) -> Condition {
    at_least(name, seconds, needed).seconds().pending_from(odd)
}

/// A plain fact.
pub fn holds(name: &'static str, fact: impl Into<Truth>) -> Condition {
    Condition { name, truth: fact.into(), test: Test::Fact }
}

pub fn any_of(name: &'static str, conditions: impl Into<Vec<Condition>>) -> Condition {
    let conditions = conditions.into();
    Condition {
        name,
        truth: conditions.iter().map(|it| it.truth).max().unwrap_or(Truth::No),
        test: Test::AnyOf(conditions),
    }
}

pub fn all_of(name: &'static str, conditions: impl Into<Vec<Condition>>) -> Condition {
    let conditions = conditions.into();
    Condition {
        name,
        truth: conditions.iter().map(|it| it.truth).min().unwrap_or(Truth::Yes),
        test: Test::AllOf(conditions),
    }
}

impl Condition {
    pub fn is_met(&self) -> bool {
        self.truth == Truth::Yes
    }

    /// For a value that must rise to its bound: from `odd` on, it is on its way.
    pub fn pending_from(self, odd: f64) -> Self {
        let is_odd = matches!(self.test, Test::Comparison { seen: Some(seen), .. } if seen >= odd);
        self.pending_if(is_odd)
    }

    /// For a fact that does not hold yet, and may be about to.
    pub fn pending_if(self, is_odd: bool) -> Self {
        if self.truth == Truth::No && is_odd { Self { truth: Truth::Pending, ..self } } else { self }
    }

    pub fn seconds(self) -> Self {
        self.in_unit(Unit::Seconds)
    }

    pub fn share(self) -> Self {
        self.in_unit(Unit::Share)
    }

    pub fn in_unit(mut self, new: Unit) -> Self {
        if let Test::Comparison { unit, .. } = &mut self.test {
            *unit = new;
        }
        self
    }

    /// The conditions that this one is made of.
    pub fn parts(&self) -> &[Self] {
        match &self.test {
            Test::AnyOf(parts) | Test::AllOf(parts) => parts,
            Test::Fact | Test::Comparison { .. } => &[],
        }
    }
}

impl Failures {
    /// The evidence that ends an alert about rare failures.
    pub fn are_over(&self) -> Condition {
        at_least("time without a failure, with traffic getting through", self.clean_for, Self::QUIET).seconds()
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        match self.test {
            Test::Fact => Ok(()),
            Test::AnyOf(_) => f.write_str(", by any of:"),
            Test::AllOf(_) => f.write_str(", by all of:"),
            Test::Comparison { seen, relation, bound, unit } => {
                let show = |value: Option<f64>| value.map_or("unknown".into(), |value| unit.show_exactly(value));
                write!(f, ": {} (needs {relation} {})", show(seen), show(bound))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_value_is_neither_yes_nor_no() {
        let (yes, no, missing) = (|| above("", 2.0, 1.0), || above("", 0.0, 1.0), || above("", f64::NAN, 1.0));
        let combined = [
            all_of("", [yes(), missing()]),
            all_of("", [no(), missing()]),
            any_of("", [yes(), missing()]),
            any_of("", [no(), missing()]),
        ];
        assert_eq!(combined.map(|it| it.truth), [Truth::Unknown, Truth::No, Truth::Yes, Truth::Unknown]);
    }
}
