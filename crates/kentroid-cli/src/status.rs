//! A progress line on standard error, shown on a terminal once the work has taken a while.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kentroid::{Control, Progress};

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

pub struct Status {
    bar: ProgressBar,
    /// Dropping the sender ends the thread that draws.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Status {
    pub fn new() -> Self {
        let bar = ProgressBar::hidden();
        let ticker = std::io::stderr().is_terminal().then(|| {
            let (bar, (sender, ended)) = (bar.clone(), mpsc::channel());
            let draw = move || {
                let waited = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
                if waited(PATIENCE) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while waited(TICK) {
                        bar.tick();
                    }
                }
            };
            (sender, std::thread::spawn(draw))
        });
        Self { bar, ticker }
    }

    /// Starts a stage, of `steps` steps if that is known.
    pub fn stage(&self, name: &'static str, steps: Option<usize>) {
        if self.bar.message() != name {
            let template = match steps {
                Some(_) => "{spinner} {msg} [{bar:30}] {percent}% {elapsed}",
                None => "{spinner} {msg} {prefix} {elapsed}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            self.bar.set_style(style.progress_chars("=> "));
            self.bar.set_message(name);
            self.bar.set_prefix("");
            self.bar.set_position(0);
        }
        self.bar.set_length(steps.unwrap_or(0) as u64);
    }

    pub fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    /// A control that shows the library's progress here.
    pub fn control(&self, threads: usize) -> Control<'_> {
        let control = Control::new().threads(threads);
        if self.ticker.is_none() {
            return control;
        }
        let bar = |name, done: usize, total| {
            self.stage(name, Some(total));
            self.bar.set_position(done as u64);
        };
        control.on_progress(move |progress| {
            match *progress {
                Progress::Seeding { done, total } => bar("Choosing the first centers", done, total),
                Progress::Search { done, total } => bar("Searching for better centers", done, total),
                Progress::Iteration { iteration, .. } => {
                    self.stage("Moving the centers: iteration", None);
                    self.bar.set_prefix(iteration.to_string());
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })
    }

    /// Clears the line for good, before anything else is written to the terminal.
    pub fn finish(&mut self) {
        if let Some((sender, thread)) = self.ticker.take() {
            drop(sender);
            let _ = thread.join();
            self.bar.finish_and_clear();
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
        }
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        self.finish();
    }
}
