//! Bad input is one clear error, and nothing is left half written.

use crate::support::{Folder, LISTS, customers, doubles, embeddings, gzip, npy, workbook};

#[test]
fn bad_tables_name_the_fault() {
    let cases: [(&[u8], &[&str]); 12] = [
        (b"", &["empty"]),
        (b"x,y\n", &["no rows"]),
        (b"a,b\nc,d\n", &["no column of measurements"]),
        (b"x,y\n1,2\n3\n4,5\n", &["line 3", "1 cell", "header has 2"]),
        (b"1\n2,3\n4,5\n", &["line 1", "1 cell"]),
        (b"1,2\n3,4,5\n6,7\n8,9\n", &["line 2", "3 cells"]),
        (b"x,y\n1,2\n3,-inf\n", &["line 3", "\"y\"", "infinite"]),
        (b"a,b\n1,2\n3,1e200\n4,4\n", &["line 3", "\"b\"", "too large"]),
        (b"x,y\n1,\n,2\n", &["every row", "\"x\" is missing"]),
        (b"x,y\n1,2\n\"3,4\n5,6\n", &["line 3", "quote"]),
        (b"x,y\n5%,1\n7,2\n", &["percent sign on line 2"]),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", &["not a table"]),
    ];
    for (contents, words) in cases {
        Folder::with("a.csv", contents).fails("fit a.csv -k 1 -o out.csv", words);
    }
}

#[test]
fn bad_arrays_name_the_fault() {
    let cases: [(Vec<u8>, &[&str]); 6] = [
        (doubles("(2, 2)", &[1.0, 2.0, 3.0, f64::NAN]), &["NaN", "row 1", "column 1"]),
        (doubles("(2, 2)", &[1.0, 2.0, 1e200, 4.0]), &["row 1", "column 0", "overflows"]),
        (doubles("(0, 2)", &[]), &["no rows"]),
        (doubles("(2, 0)", &[]), &["no columns"]),
        (doubles("(99999999999999999, 999)", &[1.0]), &["cut short"]),
        (npy("|O", false, "(1,)", &[0; 8]), &["astype"]),
    ];
    for (contents, words) in cases {
        Folder::with("a.npy", contents).fails("fit a.npy -k 1 -o out.npy", words);
    }
}

#[test]
fn cut_files_are_refused() {
    for whole in [workbook(&customers()), embeddings(&LISTS), gzip(customers().as_bytes())] {
        Folder::with("cut", &whole[..whole.len() - 30]).fails("fit cut -k 1", &["cannot read cut"]);
    }
}

#[test]
fn bad_options_name_the_fault() {
    let folder = Folder::with("a.csv", "x,y,w,z\n1,2,-1,0\n3,4,1,0\n");
    folder.fails("fit a.csv -k 0", &["at least 1"]);
    folder.fails("fit a.csv -k 3", &["3 clusters", "2 rows"]);
    folder.fails("fit a.csv -k 5..2", &["range"]);
    folder.fails("fit a.csv -k 1 --weight w", &["line 2", "negative"]);
    folder.fails("fit a.csv -k 1 --weight z", &["above zero"]);
    folder.fails("fit a.csv -k 1 --init kmeans+", &["k-means++"]);
    folder.fails("fit a.csv -k 1 --encoding klingon", &["windows-1252"]);
    folder.fails("fit absent.csv", &["absent.csv"]);
    folder.fails("blobs --std nan", &["--std"]);
}

#[test]
fn limits_are_enforced() {
    Folder::with("wide", "1,".repeat(100_001)).fails("fit wide -k 1", &["limit of 100,000 columns"]);
    Folder::with("long", format!("x\n{}", "a".repeat(17 << 20))).fails("fit long -k 1", &["line 2", "limit of 16 MB"]);
    let mut bomb = workbook(&customers());
    // The unpacked size in the archive's directory.
    let entry = bomb.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[entry + 24..][..4].copy_from_slice(&(2_u32 << 30).to_le_bytes());
    Folder::with("bomb", bomb).fails("fit bomb", &["limit of 512 MB"]);
}

#[test]
fn a_bad_output_fails_before_the_input_is_read() {
    let folder = Folder::with("a.csv", "not even a table");
    folder.fails("fit a.csv -o ./a.csv", &["is an input"]);
    folder.fails("fit a.csv --model nowhere/m", &["nowhere/m"]);
    folder.fails("fit a.csv -o b.csv --centers b.csv", &["two outputs"]);
    folder.fails("fit a.csv -o b.xls", &[".xlsx"]);
    folder.fails("fit a.csv --plot b.png", &[".svg"]);
    folder.fails("fit a.csv -o - --json", &["standard output"]);
    folder.fails("predict a.csv b.csv -o a.csv", &["is an input"]);
    assert_eq!(folder.text("a.csv"), "not even a table");
}

#[cfg(unix)]
mod unix {
    use std::io::Read;
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Command, Stdio};
    use std::sync::Arc;

    use crate::support::{Folder, customers};

    #[test]
    fn a_link_or_a_redirect_cannot_hide_an_input() {
        let folder = Folder::with("a.csv", customers());
        std::os::unix::fs::symlink("a.csv", folder.path("link.csv")).unwrap();
        folder.fails("fit a.csv -o link.csv", &["is an input"]);
        if cfg!(target_os = "linux") {
            assert!(!folder.shell("kentroid fit - -o a.csv < a.csv").status.success());
        }
        assert_eq!(folder.text("a.csv"), customers());
    }

    #[test]
    fn a_replaced_file_keeps_its_permissions() {
        let folder = Folder::with("a.csv", customers());
        folder.write("private.csv", "");
        std::fs::set_permissions(folder.path("private.csv"), PermissionsExt::from_mode(0o600)).unwrap();
        folder.ok("fit a.csv -k 2 -o private.csv");
        assert_eq!(folder.path("private.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_write_that_fails_changes_no_file() {
        let folder = Folder::with("a.csv", customers());
        folder.write("centers.csv", "old");
        // As on a full disk, the centers fit and the report does not.
        let output =
            folder.shell("trap '' XFSZ; ulimit -f 4; kentroid fit a.csv -k 2 --centers centers.csv --report r.html");
        assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: cannot write r.html"));
        assert_eq!(
            (folder.names(), folder.text("centers.csv")),
            (vec!["a.csv".into(), "centers.csv".into()], "old".into())
        );
    }

    /// Sends these signals once the command has begun a hidden file, and returns its exit code.
    fn signaled(folder: &Folder, mut command: Command, signals: &str) -> Option<i32> {
        let mut child = command.spawn().unwrap();
        let is_writing = |name: &String| {
            name.starts_with(".kentroid") && folder.path(name).metadata().is_ok_and(|file| file.len() > 0)
        };
        while !folder.names().iter().any(is_writing) {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        folder.shell(&format!("for signal in {signals}; do kill -$signal {}; done", child.id()));
        child.wait().unwrap().code()
    }

    #[test]
    fn a_signal_leaves_no_file() {
        let folder = Folder::new();
        // A test runner in the background may ignore these, and the command would inherit that. A
        // handler is not inherited.
        for signal in [libc::SIGINT, libc::SIGHUP] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
        for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
            let ended = signaled(&folder, folder.command("blobs --rows 100000000 -o big.csv"), signal);
            assert_eq!((ended, folder.names()), (Some(code), Vec::new()));
        }
    }

    #[test]
    fn nohup_is_honored() {
        let (folder, mut nohup) = (Folder::new(), Command::new("nohup"));
        nohup.args([env!("CARGO_BIN_EXE_kentroid"), "blobs", "--rows", "100000000", "-o"]).arg(folder.path("big.csv"));
        nohup.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        assert_eq!(signaled(&folder, nohup, "HUP TERM"), Some(143));
    }

    #[test]
    fn a_pipe_without_a_reader_does_not_hold_up_a_signal() {
        let folder = Folder::with("a.csv", customers());
        folder.shell("mkfifo pipe");
        assert_eq!(signaled(&folder, folder.command("fit a.csv -k 2 -o out.csv --model pipe"), "TERM"), Some(143));
        assert_eq!(folder.names(), ["a.csv", "pipe"]);
    }

    #[test]
    fn a_closed_pipe_ends_quietly_after_the_files() {
        let folder = Folder::new();
        folder.ok("blobs --rows 9000 -o a.csv");
        for args in ["blobs --rows 100000000", "fit a.csv -k 2 -o - --model m"] {
            let mut child = folder.command(args).spawn().unwrap();
            child.stdout.take().unwrap().read_exact(&mut [0; 3]).unwrap();
            let output = child.wait_with_output().unwrap();
            assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
        }
        assert_eq!(folder.names(), ["a.csv", "m"]);
    }
}
