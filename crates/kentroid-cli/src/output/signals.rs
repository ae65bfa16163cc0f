//! The requests to stop: Ctrl-C, and on Unix also `kill` and a closed terminal.

/// From now on, a request to stop calls `stop` on a thread of its own, with the exit code that a
/// shell would report. If that cannot be arranged, the request just ends the process.
#[cfg(unix)]
pub fn on_stop(stop: fn(i32) -> !) {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    let (listening, ready) = std::sync::mpsc::channel::<()>();
    // The handlers are installed by the thread, since without it they would swallow the signals.
    let listen = move || {
        let signals =
            signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM].iter().filter(|&&s| !is_ignored(s)));
        drop(listening);
        if let Some(signal) = signals.ok().and_then(|mut signals| signals.forever().next()) {
            stop(128 + signal);
        }
    };
    let _ = std::thread::Builder::new().spawn(listen);
    let _ = ready.recv();
}

#[cfg(not(unix))]
pub fn on_stop(stop: fn(i32) -> !) {
    let _ = ctrlc::set_handler(move || stop(130));
}

/// Whether the caller asked for a signal to be ignored, as `nohup` does.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
