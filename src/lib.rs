pub mod catalog;
pub mod engine;
pub mod model;
pub mod rules;
pub mod source;
