//! The checkpoint file: 8 bytes of magic, the format as a little-endian u32, the SHA-256 of the rest, and then MessagePack
//! with named fields.

mod v1;

use crate::Error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::Path;
use sunkeel_kernel::Snapshot;

const MAGIC: &[u8; 8] = b"sunkeel\x1a";
pub(crate) const FORMAT: u32 = 2;

/// Format 2. Its fields' names are the stored ones.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub identity: Identity,
    /// How much of each streamed file it vouches for, by the file's name.
    pub lengths: BTreeMap<String, u64>,
    pub solve_seconds: f64,
    /// `None` before the run has begun, and for an ensemble.
    pub run: Option<Snapshot>,
    /// What each study has saved, as MessagePack of its own.
    pub parts: BTreeMap<String, Vec<u8>>,
}

/// What a run must share with its checkpoint, kept in such a way that a difference can be named.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub values: BTreeMap<String, String>,
    pub end: f64,
}

pub(crate) fn encode(part: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(part).expect("plain data can be written to memory")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    rmp_serde::from_slice(bytes).map_err(|error| error.to_string())
}

impl Checkpoint {
    pub fn write(&self, path: &Path, durable: bool) -> Result<(), Error> {
        let body = encode(self);
        let parts = [MAGIC, &FORMAT.to_le_bytes()[..], &Sha256::digest(&body), &body];
        super::replace_file(path, durable, |writer| parts.iter().try_for_each(|part| writer.write_all(part)))
    }

    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>, Error> {
        let refuse = |cause: String| {
            Error::bad_input(format!("cannot resume from {}: {cause}; --force starts over", path.display()))
        };
        match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(refuse(error.to_string())),
            Ok(bytes) => Self::decode(&bytes).map(Some).map_err(refuse),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        let rest = bytes.strip_prefix(MAGIC).ok_or("it is not a checkpoint")?;
        let damaged = "it is damaged: its checksum does not match";
        let (format, rest) = rest.split_first_chunk().ok_or(damaged)?;
        let format = u32::from_le_bytes(*format);
        if !(1..=FORMAT).contains(&format) {
            return Err(format!("it has format {format}, and this sunkeel reads formats up to {FORMAT}"));
        }
        let (_, body) =
            rest.split_first_chunk::<32>().filter(|(sum, body)| sum[..] == Sha256::digest(body)[..]).ok_or(damaged)?;
        let checkpoint = if format == 1 { decode::<v1::Stored>(body).map(Self::from) } else { decode(body) };
        checkpoint.map_err(|cause| format!("it is damaged: {cause}"))
    }
}

/// Reads any bytes as a checkpoint.
pub fn decode_any(bytes: &[u8]) -> Result<(), String> {
    Checkpoint::decode(bytes).map(drop)
}
