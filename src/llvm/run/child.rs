//! The child's side: compiling the code, and the functions that it calls.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, Ordering::Relaxed};

use super::Launch;
use super::ring::{BATCH, Event, Message, Ring, SLOTS};
use crate::llvm::{Module, jit};

/// `void (i32 argc, ptr argv, ptr envp)`, which the module defines. It ends by calling [`EXIT`].
pub const START: &str = "lxform.start";
/// `void (ptr address, i64 word)`: records an [`Event`].
pub const RECORD: &str = "lxform.record";
/// `ptr (i32 tag)`: maps a huge range of zeros, records it, and points [`buffer_lead`] into it.
pub const BUFFER: &str = "lxform.buffer";
/// `void (i32 status)`: C's `exit`.
pub const EXIT: &str = "lxform.exit";
/// Library functions that the module must call as `lxform.NAME`. The JIT's own `atexit` would
/// never run the handlers, and the ways to exit would lose the last events.
pub const REPLACED: [&str; 6] = ["exit", "_exit", "_Exit", "quick_exit", "atexit", "__cxa_atexit"];

const STACK_BYTES: usize = 256 << 20;
const MAX_BUFFER_BYTES: usize = 64 << 30;
const OPENMP: &str = "libomp.so.5";

/// The room that a buffer of `size` bytes leaves for negative subscripts.
pub fn buffer_lead(size: u64) -> u64 {
    size / 8
}

struct Channel {
    ring: Ring,
    socket: UnixStream,
    sent: usize,
}

static CHANNEL: Mutex<Option<Channel>> = Mutex::new(None);
static STATUS: AtomicI32 = AtomicI32::new(0);
/// Set in a process that the code itself forks. Its events are dropped.
static FORKED: AtomicBool = AtomicBool::new(false);

/// A thread's events that are yet to be sent: where the next goes, and the end of the room for
/// them. Both are null at first.
#[repr(C)]
struct Batch {
    next: AtomicPtr<Event>,
    end: AtomicPtr<Event>,
}

impl Batch {
    const fn new() -> Self {
        Self { next: AtomicPtr::new(null_mut()), end: AtomicPtr::new(null_mut()) }
    }

    fn of_this_thread<T>(work: impl FnOnce(&Self) -> T) -> T {
        if IS_MAIN.get() { work(&MAIN_BATCH) } else { OWN_BATCH.with(work) }
    }
}

static MAIN_BATCH: Batch = Batch::new();

thread_local! {
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
    static OWN_BATCH: Batch = const { Batch::new() };
    static FLUSH_AT_END: FlushOnDrop = const { FlushOnDrop };
}

/// The address of two pointers, `next` and `end`. While they differ, the thread that runs
/// [`START`] may store an event at `next` and advance it, instead of calling [`RECORD`].
pub fn main_batch() -> usize {
    &raw const MAIN_BATCH as usize
}

struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        flush();
    }
}

unsafe extern "C" {
    fn __cxa_atexit(handler: *mut c_void, argument: *mut c_void, library: *mut c_void) -> c_int;
    static environ: *const *const c_char;
}

/// Compiles and runs `module`, and ends the process.
///
/// # Safety
/// The process has just been forked.
pub unsafe fn main(
    module: &Module,
    launch: &Launch,
    ring: Ring,
    socket: UnixStream,
    mut stderr: PipeWriter,
) -> ! {
    if let Ok(mut channel) = CHANNEL.lock() {
        *channel = Some(Channel { ring, socket, sent: 0 });
    }
    if let Err(message) = unsafe { start(module, launch, &stderr) } {
        let _ = writeln!(stderr, "{message}");
    }
    unsafe { libc::_exit(1) }
}

unsafe fn start(module: &Module, launch: &Launch, stderr: &PipeWriter) -> Result<(), String> {
    let nowhere = File::create("/dev/null").map_err(|error| format!("/dev/null: {error}"))?;
    let symbols = [
        (RECORD, record as *const ()),
        (BUFFER, buffer as *const ()),
        (EXIT, exit as *const ()),
        ("lxform._exit", exit_now as *const ()),
        ("lxform._Exit", exit_now as *const ()),
        ("lxform.quick_exit", exit_now as *const ()),
        ("lxform.atexit", libc::atexit as *const ()),
        ("lxform.__cxa_atexit", __cxa_atexit as *const ()),
    ];
    let entry = unsafe {
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::dup2(launch.stdin.as_raw_fd(), libc::STDIN_FILENO);
        libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(stderr.as_raw_fd(), libc::STDERR_FILENO);
        load("libatomic.so.1");
        if launch.openmp {
            for variable in [c"OMP_NUM_THREADS", c"OMP_THREAD_LIMIT"] {
                libc::setenv(variable.as_ptr(), c"1".as_ptr(), 1);
            }
            libc::setenv(c"KMP_WARNINGS".as_ptr(), c"0".as_ptr(), 1);
            if !load(OPENMP) {
                return Err(format!("the code uses OpenMP, and {OPENMP} is not installed"));
            }
        }
        let address =
            jit::compile(module, &symbols.map(|(name, address)| (name, address as usize)), START)?;
        watch_for_the_end();
        type Start = extern "C" fn(c_int, *const *mut c_char, *const *const c_char);
        std::mem::transmute::<usize, Start>(address)
    };
    // A new thread has a stack whose alignment is the same on every run.
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let (words, stack_tag) = (launch.argv.to_vec(), launch.stack_tag);
    let spawned = thread.spawn(move || {
        IS_MAIN.set(true);
        let words = words.iter().map(|word| CString::new(word.as_bytes()).unwrap_or_default());
        let argv: Vec<_> = words.map(CString::into_raw).chain([null_mut()]).collect();
        tell(|channel| Message::Started.send(&mut channel.socket));
        record(&raw const argv as u64, Event::word(stack_tag, STACK_BYTES as u64));
        entry(argv.len() as c_int - 1, argv.as_ptr(), unsafe { environ });
    });
    let _ = spawned.map_err(|error| format!("cannot start a thread: {error}"))?.join();
    Ok(())
}

fn load(library: &str) -> bool {
    let (name, flags) = (crate::llvm::c_string(library), libc::RTLD_NOW | libc::RTLD_GLOBAL);
    !unsafe { libc::dlopen(name.as_ptr(), flags) }.is_null()
}

/// Arranges for the last events to arrive however the code ends.
unsafe fn watch_for_the_end() {
    extern "C" fn after_the_codes_handlers() {
        unsafe { libc::fflush(null_mut()) };
        exit_now(STATUS.load(Relaxed));
    }
    extern "C" fn crashed(signal: c_int) {
        flush();
        unsafe { libc::raise(signal) };
    }
    extern "C" fn forked() {
        FORKED.store(true, Relaxed);
    }
    unsafe {
        libc::atexit(after_the_codes_handlers);
        libc::pthread_atfork(None, None, Some(forked));
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = crashed as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT] {
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

extern "C" fn record(address: u64, word: u64) {
    Batch::of_this_thread(|batch| {
        if batch.next.load(Relaxed) == batch.end.load(Relaxed) {
            make_room(batch);
        }
        let next = batch.next.load(Relaxed);
        // SAFETY: `next` is inside this thread's batch.
        unsafe { next.write(Event { address, word }) };
        batch.next.store(next.wrapping_add(1), Relaxed);
    });
}

#[cold]
#[inline(never)]
fn make_room(batch: &Batch) {
    if batch.end.load(Relaxed).is_null() {
        let _ = FLUSH_AT_END.try_with(|_| ());
        let room = Vec::<Event>::with_capacity(BATCH).leak().as_mut_ptr();
        batch.next.store(room, Relaxed);
        batch.end.store(room.wrapping_add(BATCH), Relaxed);
    }
    flush();
}

/// Sends this thread's events.
fn flush() {
    let events = Batch::of_this_thread(|batch| match batch.end.load(Relaxed) {
        end if end.is_null() => &[][..],
        // SAFETY: the batch is `BATCH` long, and filled up to `next`.
        end => unsafe {
            let first = end.sub(BATCH);
            let length = batch.next.swap(first, Relaxed).offset_from_unsigned(first);
            std::slice::from_raw_parts(first, length)
        },
    });
    if !events.is_empty() {
        tell(|channel| {
            if channel.sent >= SLOTS {
                channel.socket.read_exact(&mut [0])?;
            }
            channel.ring.store(channel.sent, events);
            channel.sent += 1;
            Message::Batch(events.len()).send(&mut channel.socket)
        });
    }
}

/// Talks to the listener, or ends the process if it has gone.
fn tell(talk: impl FnOnce(&mut Channel) -> std::io::Result<()>) {
    if FORKED.load(Relaxed) {
        return;
    }
    let told = CHANNEL.lock().ok().and_then(|mut channel| talk(channel.as_mut()?).ok());
    if told.is_none() {
        unsafe { libc::_exit(1) }
    }
}

extern "C" fn buffer(tag: u32) -> *mut c_void {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    // Only a limit on address space refuses the first size.
    for size in [0, 6, 10].map(|shift| MAX_BUFFER_BYTES >> shift) {
        let start = unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) };
        if start != libc::MAP_FAILED {
            record(start as u64, Event::word(tag, size as u64));
            return start.wrapping_byte_add(buffer_lead(size as u64) as usize);
        }
    }
    eprintln!("there is no address space left for another buffer");
    std::process::abort()
}

extern "C" fn exit(status: c_int) -> ! {
    STATUS.store(status, Relaxed);
    unsafe { libc::exit(status) }
}

extern "C" fn exit_now(status: c_int) -> ! {
    flush();
    tell(|channel| Message::Exited(status & 0xff).send(&mut channel.socket));
    unsafe { libc::_exit(status) }
}
