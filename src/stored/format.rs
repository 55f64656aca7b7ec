//! Converts between the types in memory and those on disk.

use std::{collections::BTreeMap, marker::PhantomData, sync::Arc};

use serde::{Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::model::{ResourceId, Series, Text, Time};

/// The stored form of a type in memory.
pub trait Format: Serialize + DeserializeOwned {
    type Model;

    fn of(value: &Self::Model) -> Self;
    fn open(self) -> Self::Model;
}

/// For a field that is kept in its type in memory, as in `#[serde(with = "stored::via::<stored::Finding>")]`.
#[expect(non_camel_case_types, reason = "serde's `with` takes it in place of a module")]
pub struct via<F>(PhantomData<F>);

impl<F: Format> via<F> {
    pub fn serialize<S: Serializer>(value: &F::Model, serializer: S) -> Result<S::Ok, S::Error> {
        F::of(value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<F::Model, D::Error> {
        F::deserialize(deserializer).map(F::open)
    }
}

/// Declares the stored form of the struct of the same name in `model`. `without` gives the fields that are not stored.
macro_rules! stored_struct {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty),+ $(,)? } $(without $($unstored:ident),+)?) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[allow(clippy::struct_excessive_bools, reason = "it mirrors a type in memory")]
        pub struct $name {
            $($(#[$meta])* $field: $type,)*
        }

        impl $crate::stored::Anonymous for $name {
            fn anonymise(&mut self, aliases: &mut $crate::stored::Aliases) {
                $(self.$field.anonymise(aliases);)*
            }
        }

        impl $crate::stored::Format for $name {
            type Model = $crate::model::$name;

            fn of(value: &Self::Model) -> Self {
                Self { $($field: $crate::stored::Format::of(&value.$field),)* }
            }

            fn open(self) -> Self::Model {
                $crate::model::$name { $($field: self.$field.open(),)* $($($unstored: Default::default(),)+)? }
            }
        }
    };
}

/// The same for an enum. `case` is how its variants are spelt on disk.
macro_rules! stored_enum {
    ($name:ident as $case:literal {
        $($(#[$meta:meta])* $variant:ident $(($($item:ident: $item_type:ty),+))? $({ $($field:ident: $type:ty),+ })?,)+
    }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = $case)]
        #[allow(clippy::enum_variant_names, reason = "it mirrors a type in memory")]
        pub enum $name {
            $($(#[$meta])* $variant $(($($item_type),+))? $({ $($field: $type),+ })?,)+
        }

        impl $crate::stored::Anonymous for $name {
            #[allow(unused_variables, reason = "some enums have no fields")]
            fn anonymise(&mut self, aliases: &mut $crate::stored::Aliases) {
                match self {
                    $(Self::$variant $(($($item),+))? $({ $($field),+ })? => {
                        $($($item.anonymise(aliases);)+)?
                        $($($field.anonymise(aliases);)+)?
                    })+
                }
            }
        }

        impl $crate::stored::Format for $name {
            type Model = $crate::model::$name;

            fn of(value: &Self::Model) -> Self {
                match value {
                    $($crate::model::$name::$variant $(($($item),+))? $({ $($field),+ })? => Self::$variant
                        $(($($crate::stored::Format::of($item)),+))?
                        $({ $($field: $crate::stored::Format::of($field)),+ })?,)+
                }
            }

            fn open(self) -> Self::Model {
                match self {
                    $(Self::$variant $(($($item),+))? $({ $($field),+ })? => $crate::model::$name::$variant
                        $(($($item.open()),+))?
                        $({ $($field: $field.open()),+ })?,)+
                }
            }
        }
    };
}

pub(super) use {stored_enum, stored_struct};

/// Plain values, which are stored as they are.
macro_rules! stored_as_is {
    ($($type:ty),+) => {$(
        impl Format for $type {
            type Model = Self;

            fn of(value: &Self) -> Self {
                Self::clone(value)
            }

            fn open(self) -> Self {
                self
            }
        }
    )+};
}

stored_as_is!(bool, i32, i64, u32, u64, usize, f64, Text, Time, ResourceId, Series, Arc<BTreeMap<Text, Text>>);

impl<F: Format> Format for Option<F> {
    type Model = Option<F::Model>;

    fn of(value: &Self::Model) -> Self {
        value.as_ref().map(F::of)
    }

    fn open(self) -> Self::Model {
        self.map(F::open)
    }
}

impl<F: Format> Format for Vec<F> {
    type Model = Vec<F::Model>;

    fn of(values: &Self::Model) -> Self {
        values.iter().map(F::of).collect()
    }

    fn open(self) -> Self::Model {
        self.into_iter().map(F::open).collect()
    }
}

impl<F: Format, const N: usize> Format for [F; N]
where
    Self: Serialize + DeserializeOwned,
{
    type Model = [F::Model; N];

    fn of(values: &Self::Model) -> Self {
        values.each_ref().map(F::of)
    }

    fn open(self) -> Self::Model {
        self.map(F::open)
    }
}

impl<F: Format> Format for Box<F> {
    type Model = Box<F::Model>;

    fn of(value: &Self::Model) -> Self {
        Self::new(F::of(value))
    }

    fn open(self) -> Self::Model {
        Box::new((*self).open())
    }
}

impl<A: Format, B: Format> Format for (A, B) {
    type Model = (A::Model, B::Model);

    fn of((first, second): &Self::Model) -> Self {
        (A::of(first), B::of(second))
    }

    fn open(self) -> Self::Model {
        (self.0.open(), self.1.open())
    }
}
