//! Each transition on the ledger alone: what it changes in the row, and that it changes nothing else.
#![allow(clippy::unwrap_used, clippy::panic)]

mod checks;
mod claims;
mod endings;
mod fixtures;
mod imports;
mod journals;
mod leases;
mod replays;
mod viewer;
mod waits;
mod world;

use std::time::Duration;

use hookledger_ledger::*;
use hookledger_types::*;
use serde_json::{Value, json};

use checks::*;
use fixtures::*;
use world::World;
