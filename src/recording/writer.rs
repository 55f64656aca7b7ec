use std::{
    fs::{File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

use flate2::{Compression, write::GzEncoder};
use serde::Serialize;

use super::{FORMAT, Header, ROTATE_AT, VERSION, later_part};
use crate::model::{Mode, Observation, Time};

pub struct Recorder {
    file: File,
    path: PathBuf,
    header: Header,

    /// Bytes of text in this file, after the opening that restates the one before.
    written: u64,
    rotate_at: u64,
}

impl Recorder {
    /// Fails if the file exists.
    pub fn create(path: &Path, mode: Mode, started: Time) -> io::Result<Self> {
        let header = Header { format: FORMAT.into(), version: VERSION, mode, started, part: 1 };
        Ok(Self { file: start(path, &header)?, path: path.into(), header, written: 0, rotate_at: ROTATE_AT })
    }

    pub fn rotating_at(self, bytes: u64) -> Self {
        Self { rotate_at: bytes, ..self }
    }

    /// Writes them as one batch.
    pub fn append(&mut self, observations: &[Observation]) -> io::Result<()> {
        if self.file.metadata()?.nlink() == 0 {
            return Err(io::Error::other("its file was deleted"));
        }
        self.written += append(&mut self.file, observations)?;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.written >= self.rotate_at
    }

    /// Goes on in a new file. `opening` restates all that is known, so that the file stands on its own.
    pub fn rotate(&mut self, opening: &[Observation]) -> io::Result<()> {
        self.start_next_part()?;
        append(&mut self.file, opening).map(drop)
    }

    fn start_next_part(&mut self) -> io::Result<()> {
        let (part, last) = (self.header.part, self.file.metadata()?);
        loop {
            self.header.part += 1;
            let path = later_part(&self.path, part, self.header.part);
            match start(&path, &self.header) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => {
                    (self.file, self.path, self.written) = (file?, path, 0);
                    // Whoever could follow the last part can follow this one. If its group is not ours to give, it stays private.
                    return fchown(&self.file, None, Some(last.gid()))
                        .map_or(Ok(()), |()| self.file.set_permissions(last.permissions()));
                }
            }
        }
    }
}

fn start(path: &Path, header: &Header) -> io::Result<File> {
    let mut file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(path)?;
    append(&mut file, &[header])?;
    Ok(file)
}

/// Appends one gzip member in one write, and returns the length of its text.
fn append(file: &mut File, lines: &[impl Serialize]) -> io::Result<u64> {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, line)?;
        text.push(b'\n');
    }
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(&text)?;
    file.write_all(&member.finish()?)?;
    Ok(text.len() as u64)
}
