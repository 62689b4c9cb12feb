//! The relay: a small pass plugin, carried inside the command, that sends a compiler's module here
//! and takes back the reply. The other side is relay.cpp.
//!
//! Each connection carries one request and one reply. A number is 8 bytes, the lowest first, and a
//! string is its length and then its bytes.

use std::io::{self, Read};

use super::Tuning;
use crate::remark::record::Record;

/// A shared library that is part of this program.
pub struct Library {
    /// A file name that no other contents have.
    pub name: &'static str,
    pub bytes: &'static [u8],
}

/// The plugin, for `-fpass-plugin=`.
pub const PLUGIN: Library = Library {
    name: env!("LXFORM_CARRIED_relay"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/relay.so")),
};
/// What loads the plugin into rustc, for `LD_PRELOAD`.
pub const PRELOAD: Library = Library {
    name: env!("LXFORM_CARRIED_preload"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")),
};

/// The variable that names the abstract socket to send modules to. Without it the plugin is idle.
pub const SOCKET: &str = "LXFORM_RELAY_SOCKET";
/// The variable whose text the plugin takes out of recorded command lines.
pub const ARGUMENTS: &str = "LXFORM_RELAY_ARGUMENTS";
/// The variable that tells [`PRELOAD`] where the plugin is.
pub const PLUGIN_PATH: &str = "LXFORM_RELAY_PLUGIN";
/// How the plugin's complaint starts when it gets no whole reply.
pub const UNANSWERED: &str = "lxform: warning: compiling ";

/// A module with a loop in it, before any pass has run or just after ThinLTO has imported into it.
pub struct Request {
    pub tuning: Tuning,
    /// Whether remarks are to have profile counts.
    pub wants_hotness: bool,
    pub after_import: bool,
    /// Whether the compiler prints or saves any remarks.
    pub reads_remarks: bool,
    pub bitcode: Vec<u8>,
}

/// What the compiler is to do.
#[derive(Default)]
pub struct Reply<'a> {
    /// An error that fails the compilation, unless it is empty.
    pub refusal: String,
    /// The module to go on with, unless it is empty.
    pub bitcode: Vec<u8>,
    pub remarks: Vec<Record<'a>>,
}

impl Request {
    pub fn read(mut from: impl Read) -> io::Result<Self> {
        let mut number = || {
            let mut bytes = [0; 8];
            from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        let tuning = Tuning {
            vectorises: number()? != 0,
            unrolls: number()? != 0,
            unswitches: number()? != 0,
        };
        let (wants_hotness, after_import) = (number()? != 0, number()? != 0);
        let (reads_remarks, size) = (number()? != 0, number()?);
        let mut bitcode = Vec::new();
        if from.take(size).read_to_end(&mut bitcode)? as u64 != size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self { tuning, wants_hotness, after_import, reads_remarks, bitcode })
    }
}

impl Reply<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut message = Message::default();
        message.string(self.refusal.as_bytes());
        message.string(&self.bitcode);
        message.number(self.remarks.len() as u64);
        for Record { remark, hotness } in &self.remarks {
            let location = remark.location.as_ref();
            let file = location.map_or("", |place| &place.file);
            for text in [&remark.function, file, remark.pass, remark.name, &remark.message] {
                message.string(text.as_bytes());
            }
            message.number(super::remarks::kind_number(remark.kind));
            message.number(location.is_some());
            message.number(location.map_or(0, |place| place.line));
            message.number(location.map_or(0, |place| place.column));
            message.number(hotness.is_some());
            message.number(hotness.unwrap_or(0));
        }
        message.0
    }
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(&mut self, number: impl Into<u64>) {
        self.0.extend(number.into().to_le_bytes());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}
