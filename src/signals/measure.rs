//! Numbers that can be unknown.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Truth;

/// Arithmetic on an unknown is unknown. There is no `<`: a comparison gives a [`Truth`], so no gap passes for a "no".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measure(Option<f64>);

impl Measure {
    pub const UNKNOWN: Self = Self(None);
    pub const ZERO: Self = Self(Some(0.0));

    /// The value, if it is one that can be shown.
    pub fn get(self) -> Option<f64> {
        self.0.filter(|value| value.is_finite())
    }

    pub fn is_known(self) -> bool {
        self.0.is_some()
    }

    pub fn unwrap_or(self, default: f64) -> f64 {
        self.0.unwrap_or(default)
    }

    pub fn or(self, other: impl Into<Self>) -> Self {
        Self(self.0.or(other.into().0))
    }

    pub fn map(self, convert: impl FnOnce(f64) -> f64) -> Self {
        self.0.map(convert).into()
    }

    fn with(self, other: impl Into<Self>, combine: fn(f64, f64) -> f64) -> Self {
        self.0.zip(other.into().0).map(|(own, other)| combine(own, other)).into()
    }

    /// The lesser of the two. It stays unknown if it is, and an unknown limit is no limit.
    pub fn capped_at(self, limit: impl Into<Self>) -> Self {
        self.with(limit, f64::min).or(self)
    }

    /// The greater of the two, in the same way.
    pub fn raised_to(self, floor: impl Into<Self>) -> Self {
        self.with(floor, f64::max).or(self)
    }

    fn compare(self, bound: impl Into<Self>, test: fn(&f64, &f64) -> bool) -> Truth {
        self.0.zip(bound.into().0).map(|(value, bound)| test(&value, &bound)).into()
    }

    pub fn at_least(self, bound: impl Into<Self>) -> Truth {
        self.compare(bound, f64::ge)
    }

    pub fn above(self, bound: impl Into<Self>) -> Truth {
        self.compare(bound, f64::gt)
    }

    pub fn at_most(self, bound: impl Into<Self>) -> Truth {
        self.compare(bound, f64::le)
    }

    pub fn below(self, bound: impl Into<Self>) -> Truth {
        self.compare(bound, f64::lt)
    }
}

/// A run of minutes keeps its gaps as NaN, and so does 0/0.
impl From<f64> for Measure {
    fn from(value: f64) -> Self {
        Self((!value.is_nan()).then_some(value))
    }
}

impl From<Option<f64>> for Measure {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::UNKNOWN, Self::from)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident),+) => {$(
        impl<T: Into<Self>> $trait<T> for Measure {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(other, f64::$method)
            }
        }
    )+};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Measure {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(f64::neg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_is_neither_over_nor_under_anything() {
        let unknown = Measure::ZERO / 0.0 + 1.0;
        assert_eq!([unknown.above(0.0), unknown.at_most(0.0), !unknown.above(0.0)], [Truth::Unknown; 3]);
        assert_eq!([unknown.capped_at(1.0).get(), Measure::ZERO.raised_to(unknown).get()], [None, Some(0.0)]);
    }
}
