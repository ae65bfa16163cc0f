//! The plot and the report, the latter in a real browser.

use std::process::Command;

use crate::support::{Folder, customers};

const HOSTILE: &str = "<script>document.title='hacked'</script><img src=x>";

/// Runs in the page once it is laid out, and replaces it with what it saw.
const PROBE: &str = "<script>addEventListener('load', () => {
    const count = selector => document.querySelectorAll(selector).length;
    const visible = selector => [...document.querySelectorAll(selector)].filter(e => e.getBoundingClientRect().width > 0).length;
    document.body.textContent = 'PROBE' + encodeURIComponent(JSON.stringify({
        title: document.title, active: count('script, img, link, iframe') - 1,
        fetched: performance.getEntriesByType('resource').length,
        marks: visible('.rows use'), centers: visible('.center'), bars: visible('.track div'), charts: visible('.charts svg'),
        overflows: document.documentElement.scrollWidth > innerWidth, text: document.body.innerText,
    })) + 'PROBE';
})</script>";

fn browser() -> String {
    let known = [
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ];
    let starts = |name: &&str| Command::new(name).arg("--version").output().is_ok_and(|output| output.status.success());
    let found = std::env::var("CHROMIUM").ok().or_else(|| known.into_iter().find(starts).map(String::from));
    found.expect("this test needs Chromium or Chrome: install one, or set CHROMIUM to its path")
}

fn probe(folder: &Folder, page: &str) -> serde_json::Value {
    // The page's own policy forbids every script, so the probe runs in a copy without it. That
    // copy shows that the escaping holds alone.
    assert!(page.contains("default-src 'none'"));
    folder.write("probed.html", page.replace("Content-Security-Policy", "none") + PROBE);
    let is_root = folder.shell("id -u").stdout == b"0\n";
    let output = Command::new(browser())
        .args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
        ])
        .args(["--disable-sync", "--window-size=1100,900", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .arg(folder.path("probed.html"))
        .output()
        .unwrap();
    let dom = String::from_utf8_lossy(&output.stdout);
    let encoded = dom.split("PROBE").nth(1).unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let decode = |piece: &str| [&[u8::from_str_radix(&piece[..2], 16).unwrap()], &piece.as_bytes()[2..]].concat();
    serde_json::from_slice(&encoded.split('%').skip(1).flat_map(decode).collect::<Vec<u8>>()).unwrap()
}

#[test]
fn the_report_works_in_a_browser_and_runs_no_cell() {
    let folder = Folder::with("a.csv", customers().replace("Oslo", HOSTILE).replace("income", HOSTILE));
    folder.ok("fit a.csv --report r.html");
    let seen = probe(&folder, &folder.text("r.html"));
    let expected = serde_json::json!({
        "title": "3 clusters in 30 rows of a.csv", "active": 0, "fetched": 0,
        "marks": 30, "centers": 3, "charts": 3, "overflows": false,
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&seen[key], value, "{key}"));
    assert!(seen["bars"].as_u64().unwrap() >= 6);
    for words in ["<script>document", "Malmö", "Typical rows", "Outlying rows", "kentroid fit a.csv --report r.html"] {
        assert!(seen["text"].as_str().unwrap().contains(words), "{words}");
    }
}

#[test]
fn the_report_of_a_large_fit_stays_small() {
    let folder = Folder::new();
    folder.ok("blobs --rows 20000 --features 6 --centers 300 -o a.npy");
    folder.ok("fit a.npy -k 300 --effort textbook --max-iter 2 --report r.html");
    let page = folder.text("r.html");
    assert!(page.len() < 600_000 && page.contains("A sample of"), "{}", page.len());
}

#[test]
fn the_plot_draws_any_shape_of_data() {
    let tables = [
        "x\n1\n2\n9\n",
        "x,y\n5,5\n5,5\n5,5\n",
        "x,y,z\n0,0,0\n1,1,1\n2,2,2\n",
        "x,y,z\n1e100,0,0\n0,1e-100,0\n0,0,0\n",
        "a<b&\u{1},c\n1,2\n3,7\n4,4\n",
    ];
    for table in tables {
        let folder = Folder::with("a.csv", table);
        folder.ok("fit a.csv -k 2 --plot p.svg");
        let plot = folder.text("p.svg");
        assert_eq!((plot.matches("<use ").count(), plot.matches("class=\"center\"").count()), (3, 2));
        assert!(!["NaN", "inf", "a<b", "\u{1}"].iter().any(|bad| plot.contains(bad)), "{plot}");
    }
}

#[test]
fn components_follow_the_variance() {
    let folder = Folder::with("a.csv", "x,y,z\n0,3,0\n0,-3,0\n0,0,1\n0,0,-1\n");
    folder.ok("fit a.csv -k 2 --plot p.svg");
    let plot = folder.text("p.svg");
    assert!(
        plot.contains("Component 1 (90% of the variance): +y")
            && plot.contains("Component 2 (10% of the variance): +z")
    );
}
