//! Reading the text files that users save.

use crate::error::{At, Result, refuse};
use bytesize::ByteSize;
use std::io::Read;
use std::path::Path;

/// A file's text: UTF-8, or what its byte-order mark says.
pub fn read(path: &Path, limit: ByteSize) -> Result<String> {
    let mut text = String::new();
    let file = std::fs::File::open(path).at(path)?;
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let length = decoder.take(limit.as_u64() + 1).read_to_string(&mut text).at(path)?;
    if length as u64 > limit.as_u64() {
        refuse!("{} is larger than the limit of {}", path.display(), limit.display().si());
    }
    Ok(text)
}
