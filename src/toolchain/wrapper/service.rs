//! Answering the relay: a module in, and a module and remarks out.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::say;
use crate::driver::{self, Options};
use crate::llvm::Module;
use crate::llvm::process::{self, Service};
use crate::llvm::relay::{self, Reply, Request};
use crate::remark::record::Profile;

/// Work is bounded in operations, so only a fault can reach these limits. Each has a part that
/// grows with the module, by this much for each byte of bitcode.
const TIME: Duration = Duration::from_secs(300);
const TIME_PER_BYTE: Duration = Duration::from_micros(300);
const MEMORY: u64 = 4 << 30;
const MEMORY_PER_BYTE: u64 = 256;

const PLEASE_REPORT: &str = "please report it, with the source";

/// Optimises the modules of one run of a compiler.
pub struct Optimiser {
    options: Options,
    name: String,
    listener: UnixListener,
}

impl Optimiser {
    /// The socket is abstract, so it needs no directory and leaves no file.
    pub fn new(options: Options) -> io::Result<Self> {
        let name = format!("lxform-{:016x}", RandomState::new().hash_one(std::process::id()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self { options, name, listener })
    }

    pub fn announce_to(&self, compiler: &mut Command) {
        compiler.env(relay::SOCKET, &self.name);
    }

    fn reply(&self, connection: &UnixStream) -> Result<()> {
        let request = Request::read(connection)?;
        ration(&self.options, &request.bitcode)?;
        // A schedule's steps were for the loops as they were written.
        if request.after_import && self.options.schedule.is_some() {
            return send(connection, &Reply::default().to_bytes());
        }
        let (after_import, explains) = (request.after_import, request.reads_remarks);
        let options = Options { after_import, explains, ..self.options.clone() };
        let module = Module::parse(&request.bitcode, "the module").map_err(|why| anyhow!(why))?;
        let profile =
            Profile::new(&if request.wants_hotness { module.sites() } else { Vec::new() });
        let bytes = match driver::optimise(&module, &options.within(request.tuning)) {
            Ok(outcome) => Reply {
                bitcode: if outcome.changed { module.to_exact_bitcode() } else { Vec::new() },
                remarks: outcome.remarks.iter().map(|remark| profile.record(remark)).collect(),
                ..Reply::default()
            }
            .to_bytes(),
            // A schedule is an order. Anything else is an offer, and the build can do without.
            Err(driver::Error::Schedule(why)) => {
                Reply { refusal: why.to_string(), ..Reply::default() }.to_bytes()
            }
            Err(fault) => return Err(fault.into()),
        };
        send(connection, &bytes)
    }
}

/// Limits the time and the memory that this process may spend on a module.
pub fn ration(options: &Options, bitcode: &[u8]) -> io::Result<()> {
    if options.tune {
        return Ok(());
    }
    let size = u32::try_from(bitcode.len()).unwrap_or(u32::MAX);
    process::ration(TIME + TIME_PER_BYTE * size, MEMORY + MEMORY_PER_BYTE * u64::from(size))
}

fn send(mut connection: &UnixStream, reply: &[u8]) -> Result<()> {
    connection.write_all(reply)?;
    Ok(connection.shutdown(Shutdown::Write)?)
}

/// The relay warns of a missing reply. These notes give the cause, and never say `error:`, which
/// editors and CI systems would take for a failure.
impl Service for Optimiser {
    fn listener(&self) -> &UnixListener {
        &self.listener
    }

    fn answer(&self, connection: &UnixStream) {
        panic::set_hook(Box::new(|info| {
            let place = info.location().map(|place| format!(" at {place}")).unwrap_or_default();
            let message = info.payload_as_str().unwrap_or_default();
            say(format_args!("note: internal fault{place}: {message}; {PLEASE_REPORT}"));
        }));
        if let Ok(Err(why)) = panic::catch_unwind(AssertUnwindSafe(|| self.reply(connection))) {
            say(format_args!("note: {why:#}"));
        }
    }

    fn crashed(&self, status: ExitStatus) {
        match status.signal() {
            Some(libc::SIGKILL) => say(format_args!("note: killed, perhaps for lack of memory")),
            Some(libc::SIGXCPU) => say(format_args!("note: out of time; {PLEASE_REPORT}")),
            _ => say(format_args!("note: crashed ({status}); {PLEASE_REPORT}")),
        }
    }
}
