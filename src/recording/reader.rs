use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use flate2::bufread::GzDecoder;
use serde::Deserialize;

use super::{FORMAT, Header, MEGABYTE, VERSION, later_part};
use crate::model::{Fact, Observation, Seconds};

const MAX_LINE: u64 = 16 * MEGABYTE;
const MAX_TEXT: u64 = 256 * MEGABYTE;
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
    #[error("it expands past the limit of {} MB, or {MAX_EXPANSION} times its size", MAX_TEXT / MEGABYTE)]
    TooLarge,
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

    /// The observations written since the last call.
    pub fn read_new(&mut self) -> Result<Vec<Observation>, ReadError> {
        self.file.seek(SeekFrom::Start(self.offset))?;
        let limit = MAX_TEXT.min(MAX_LINE + MAX_EXPANSION * self.file.get_ref().metadata()?.len());
        let (mut observations, is_start) = (Vec::new(), self.offset == 0 && self.header.part == 1);
        self.is_torn = false;
        while !self.file.fill_buf()?.is_empty() {
            let Some(batch) = self.read_batch(limit)? else {
                self.is_torn = true;
                break;
            };
            observations.extend(batch);
            self.offset = self.file.stream_position()?;
        }
        if is_start {
            correct_start(&mut observations);
        }
        Ok(observations)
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
                _ => match serde_json::from_slice(&line) {
                    Ok(observation) => batch.push(observation),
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
        let part = self.header.part;
        let paths = (part.saturating_add(1)..)
            .map(|later| later_part(&self.path, part, later))
            .take_while(|path| path.exists());
        paths.filter_map(|path| Self::open(&path).ok()).find(|next| next.header.started == self.header.started)
    }
}

/// Until AWS first answers, observations are dated by the local clock. This moves them by the skew that is then learnt.
fn correct_start(observations: &mut [Observation]) {
    let skew = observations.iter().find_map(|observation| match observation.fact {
        Fact::Tick { skew, .. } if skew != 0 => Some(Seconds::from(skew)),
        _ => None,
    });
    let Some(skew) = skew else { return };
    let mut before_reads = observations.array_windows().take_while(|[before, _]| !matches!(before.fact, Fact::Read(_)));
    if let Some(last) = before_reads.position(|[before, after]| (after.at - before.at - skew).abs() < skew.abs() / 2) {
        observations[..=last].iter_mut().for_each(|observation| observation.at = observation.at + skew);
    }
}
