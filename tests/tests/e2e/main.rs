//! One binary for all the end-to-end tests, because linking many is slow.

mod authoring;
mod corrections;
mod differential;
mod ensembles;
mod examples;
mod libraries;
mod lifetime;
mod machines;
mod missions;
mod operations;
mod optimize;
mod parts;
mod properties;
mod resume;
mod reuse;
mod scenarios;
mod stored;
mod supervisor;
mod tracking;
