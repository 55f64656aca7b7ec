use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use flate2::bufread::GzDecoder;
use serde::Deserialize;

use super::{FORMAT, Header, MEGABYTE, VERSION, parts::Parts};
use crate::{
    model::Observation,
    stored::{self, Format},
};

const MAX_LINE: u64 = 16 * MEGABYTE;
/// The text of one batch, which is held in memory until its checksum has been seen.
const MAX_BATCH: u64 = 256 * MEGABYTE;
/// How many times its compressed size the text may be, beyond the first megabytes.
const MAX_EXPANSION: u64 = 200;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a queuewatch recording, or no longer gzipped; make one with `queuewatch record FILE`")]
    NotARecording,
    #[error("a recording is read from a file, not from a pipe or a folder")]
    NotAFile,
    #[error("it is in format version {0}, and this queuewatch reads up to version {VERSION}; upgrade queuewatch")]
    Newer(u64),
    #[error("it has a line over the limit of {} MB", MAX_LINE / MEGABYTE)]
    LongLine,
    #[error("it expands past the limit of {MAX_EXPANSION} times its size, or {} MB in one batch", MAX_BATCH / MEGABYTE)]
    TooLarge,
}

/// Where in a recording a batch begins.
#[derive(Clone)]
pub struct Position {
    path: PathBuf,
    offset: u64,
    text: u64,
}

/// Reads whole batches, and can come back for more as the file grows.
pub struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    pub header: Header,
    /// Where the first batch that has not been read whole begins.
    offset: u64,
    text: u64,
    /// Whether the last read stopped at a torn or damaged batch, rather than at the end.
    pub is_torn: bool,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Label {
            format: String,
            version: u64,
        }
        if !path.metadata()?.is_file() {
            return Err(ReadError::NotAFile);
        }
        let mut file = BufReader::new(File::open(path)?);
        let mut line = Vec::new();
        BufReader::new(GzDecoder::new(&mut file))
            .take(4096)
            .read_until(b'\n', &mut line)
            .map_err(|_| ReadError::NotARecording)?;
        match serde_json::from_slice(&line) {
            Ok(Label { format, version }) if format == FORMAT && version > VERSION.into() => {
                return Err(ReadError::Newer(version));
            }
            Ok(Label { format, .. }) if format == FORMAT => {}
            _ => return Err(ReadError::NotARecording),
        }
        let header = serde_json::from_slice(&line).map_err(|_| ReadError::NotARecording)?;
        Ok(Self { file, path: path.into(), header, offset: 0, text: 0, is_torn: false })
    }

    /// The first part that is left of the recording that began under this name.
    pub fn first(path: &Path) -> Result<Self, ReadError> {
        let parts = Parts::of(path, 1);
        let later = || {
            parts
                .existing()
                .into_iter()
                .find_map(|part| Self::open(&parts.path(part)).ok().filter(|reader| reader.header.part == part))
        };
        if path.exists() { Self::open(path) } else { later().map_or_else(|| Self::open(path), Ok) }
    }

    pub fn at(position: &Position) -> Result<Self, ReadError> {
        Ok(Self { offset: position.offset, text: position.text, ..Self::open(&position.path)? })
    }

    pub fn position(&self) -> Position {
        Position { path: self.path.clone(), offset: self.offset, text: self.text }
    }

    pub fn is_at_start(&self) -> bool {
        self.offset == 0
    }

    /// `None` at the end of what has been written so far, or at a tear.
    pub fn next_batch(&mut self) -> Result<Option<Vec<Observation>>, ReadError> {
        if self.file.stream_position()? != self.offset {
            self.file.seek(SeekFrom::Start(self.offset))?;
        }
        self.is_torn = false;
        if self.file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let limit = (self.text + MAX_BATCH).min(MAX_LINE + MAX_EXPANSION * self.file.get_ref().metadata()?.len());
        let batch = self.read_batch(limit)?;
        self.is_torn = batch.is_none();
        if !self.is_torn {
            self.offset = self.file.stream_position()?;
        }
        Ok(batch)
    }

    /// One gzip member, if it is whole and its checksum holds.
    fn read_batch(&mut self, limit: u64) -> Result<Option<Vec<Observation>>, ReadError> {
        let mut member = BufReader::new(GzDecoder::new(&mut self.file));
        let (mut batch, mut line, mut text) = (Vec::new(), Vec::new(), self.text);
        loop {
            line.clear();
            let Ok(length) = member.by_ref().take(MAX_LINE + 1).read_until(b'\n', &mut line) else { return Ok(None) };
            let is_header = text == 0;
            text += length as u64;
            match length as u64 {
                0 => break,
                length if length > MAX_LINE => return Err(ReadError::LongLine),
                _ if text > limit => return Err(ReadError::TooLarge),
                _ if is_header || line.trim_ascii().is_empty() => {}
                _ => match serde_json::from_slice::<stored::Observation>(&line) {
                    Ok(observation) => batch.push(observation.open()),
                    Err(_) => return Ok(None),
                },
            }
        }
        self.text = text;
        Ok(Some(batch))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// This file, and those in which the recording goes on.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), Self::next_part)
    }

    /// The file in which this recording goes on, once there is one.
    pub fn next_part(&self) -> Option<Self> {
        let parts = Parts::of(&self.path, self.header.part);
        let later = parts.existing().into_iter().filter(|&part| part > self.header.part);
        later
            .filter_map(|part| Self::open(&parts.path(part)).ok())
            .find(|next| next.header.started == self.header.started)
    }
}
