//! Nanoseconds.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Rem, Sub, SubAssign};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A length of time, or a moment since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
#[serde(transparent)]
pub struct Nanos(pub i64);

pub const MILLISECOND: Nanos = Nanos(1_000_000);
pub const SECOND: Nanos = MILLISECOND.times(1000);

impl Nanos {
    pub const ZERO: Nanos = Nanos(0);
    pub const MIN: Nanos = Nanos(i64::MIN);
    pub const MAX: Nanos = Nanos(i64::MAX);

    /// The same as `*`, which constants cannot use.
    pub const fn times(self, factor: i64) -> Nanos {
        Nanos(self.0 * factor)
    }

    pub fn of(duration: Duration) -> Nanos {
        Nanos(duration.as_nanos().try_into().unwrap_or(i64::MAX))
    }

    /// A negative length gives zero.
    pub fn duration(self) -> Duration {
        Duration::from_nanos(self.0.max(0) as u64)
    }

    #[inline]
    pub fn seconds(self) -> f64 {
        self.0 as f64 / SECOND.0 as f64
    }

    #[inline]
    pub fn distance(self, other: Nanos) -> Nanos {
        Nanos(self.0.saturating_sub(other.0).saturating_abs())
    }

    /// How far this is past the last multiple of `unit`, also before 1970.
    pub fn rem_euclid(self, unit: Nanos) -> Nanos {
        Nanos(self.0.rem_euclid(unit.0))
    }

    #[inline]
    pub fn saturating_add(self, other: Nanos) -> Nanos {
        Nanos(self.0.saturating_add(other.0))
    }

    #[inline]
    pub fn saturating_sub(self, other: Nanos) -> Nanos {
        Nanos(self.0.saturating_sub(other.0))
    }

    #[inline]
    pub fn saturating_mul(self, factor: i64) -> Nanos {
        Nanos(self.0.saturating_mul(factor))
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident($a:ident: $left:ty, $b:ident: $right:ty) -> $output:ty = $value:expr;)+) => {
        $(impl $operator<$right> for $left {
            type Output = $output;

            #[inline]
            fn $method(self, $b: $right) -> $output {
                let $a = self;
                $value
            }
        })+
    };
}

operators! {
    Add::add(a: Nanos, b: Nanos) -> Nanos = Nanos(a.0 + b.0);
    Sub::sub(a: Nanos, b: Nanos) -> Nanos = Nanos(a.0 - b.0);
    Mul::mul(a: Nanos, factor: i64) -> Nanos = a.times(factor);
    Mul::mul(factor: i64, b: Nanos) -> Nanos = b.times(factor);
    Div::div(a: Nanos, parts: i64) -> Nanos = Nanos(a.0 / parts);
    Div::div(a: Nanos, b: Nanos) -> i64 = a.0 / b.0;
    Rem::rem(a: Nanos, b: Nanos) -> Nanos = Nanos(a.0 % b.0);
}

/// Calendar arithmetic needs the wider range.
impl From<Nanos> for i128 {
    #[inline]
    fn from(nanos: Nanos) -> i128 {
        nanos.0.into()
    }
}

impl AddAssign for Nanos {
    #[inline]
    fn add_assign(&mut self, other: Nanos) {
        self.0 += other.0;
    }
}

impl SubAssign for Nanos {
    #[inline]
    fn sub_assign(&mut self, other: Nanos) {
        self.0 -= other.0;
    }
}

impl Neg for Nanos {
    type Output = Nanos;

    #[inline]
    fn neg(self) -> Nanos {
        Nanos(-self.0)
    }
}
