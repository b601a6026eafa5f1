"""The live page in a real browser, for a Python job and for `forebay run`."""

import json
import select
import shutil
import signal
import socket
import sys

import pytest

from browser import Browser
from conftest import FOREBAY, ROOT, wait_until
from specs import word_count

FLAGS = ("--input", "words.jsonl", "--at-end", "follow", "--http", "0", "--log", "json")
FLAGS += ("--on-error", "divert", "--commit-every", "100ms")

# Flow has no such names for steps, and no such large numbers.
STEP = '<i>count</i>  "&amp;'
JOB = f"""
import forebay
def count(word, row, seen):
    seen.set(seen.get_or_default(2**60) + 1)
    return word
job = forebay.Job()
words = job.read("words", job.input(), dict(word=str)).key_by("word")
words.stateful_map({STEP!r}, count).write("results", job.output())
job.main(output="out", state="state", workers=2)
"""


def logged(folder):
    return [json.loads(line) for line in folder.log().splitlines() if line.startswith("{")]


@pytest.fixture
def browser(tmp_path):
    with Browser(tmp_path / "profile") as browser:
        browser.set_screen(1280, 1000, "light")
        yield browser


@pytest.fixture
def elsewhere():
    """Another origin, which nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/"
        assert not select.select([server], [], [], 0)[0]


def start_in_python(folder):
    package = folder.path / "forebay"
    shutil.copytree(ROOT / "python/forebay", package, ignore=shutil.ignore_patterns("*.so"))
    (package / "_native.so").symlink_to(FOREBAY.with_name("libforebay_native.so"))
    return folder.spawn([sys.executable, "-c", JOB, *FLAGS])


def visit(folder, browser):
    url = wait_until(lambda: [line["url"] for line in logged(folder) if "url" in line])[0]
    browser.call("Page.navigate", url=url)
    return url


def look_up(browser, key):
    browser.evaluate("found.textContent = key.value = ''; key.focus()")
    browser.call("Input.insertText", text=key)
    browser.call("Input.dispatchKeyEvent", type="keyDown", key="Enter", text="\r")
    return wait_until(lambda: [it for it in browser.texts("#found") if it not in ("", "Looking…")])[
        0
    ]


def test_the_page_shows_the_job_as_text_and_calls_nobody_else(folder, browser, elsewhere):
    hostile = [
        f'<img src="{elsewhere}" onerror="alert(1)">',
        f"</pre></script><script src={elsewhere}></script>",
        "a&key=b#c+d %41 \\ ' é \u202e 😀",
    ]
    words = ["plain"] * 1200 + [word for n, word in enumerate(hostile, 1) for _ in range(n)]
    folder.write_rows("words.jsonl", ({"word": word} for word in words))
    with (folder.path / "words.jsonl").open("a") as file:
        file.writelines(f"{word}\n" for word in hostile)
    job = start_in_python(folder)
    url = visit(folder, browser)

    wait_until(lambda: len(folder.rows("out/results")) == len(words))
    wait_until(lambda: browser.texts("#counts tr:last-child td")[1:3] == ["1,206", "1,206"])
    assert browser.texts(".step .name") == ["words", STEP, "results"]
    assert len(browser.texts("#graph path")) == 2
    assert browser.texts("#phase") == ["running"]
    assert "waits for" in browser.texts("#waiting")[0]
    assert sorted(text.strip() for text in browser.texts("#rejected code")) == sorted(hostile)
    wait_until(lambda: len(browser.texts("#throughput .curve")) == 2)

    for word in [*hostile, "plain"]:
        found = json.loads(look_up(browser, word))
        assert found == {"key": word, "states": {"state": 2**60 + words.count(word)}}
    assert "nothing for this key" in look_up(browser, "absent")
    assert browser.texts("main img, main script, main i") == []

    ground = "getComputedStyle(document.body).backgroundColor"
    light = browser.evaluate(ground)
    browser.set_screen(380, 800, "dark")
    assert browser.evaluate(ground) != light
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")

    job.send_signal(signal.SIGTERM)
    folder.finish(job)
    assert logged(folder)[-1]["outcome"] == "paused"
    wait_until(lambda: browser.texts("#phase") == ["no answer"])

    requests = [it["request"]["url"] for it in browser.heard("Network.requestWillBeSent")]
    assert requests and all(request.startswith(url) for request in requests)
    assert browser.heard("Runtime.exceptionThrown") == []
    assert [
        it for it in browser.heard("Log.entryAdded") if it["entry"]["source"] != "network"
    ] == []
    # The policy would stop even a script that got in.
    browser.evaluate(
        f"fetch({json.dumps(elsewhere)}).catch(() => document.title = window.no = 'no')"
    )
    wait_until(lambda: browser.evaluate("window.no"))


def test_the_page_marks_the_step_whose_companion_hangs_and_still_looks_up(folder, browser):
    folder.write("pipeline.yson", word_count())
    folder.write_rows("words.jsonl", [{"word": "tea"}] * 37)
    folder.start("faulty", *FLAGS, workers=1)
    visit(folder, browser)
    wait_until(lambda: len(folder.rows("out/counter.counts")) == 37)
    folder.write_rows("words.jsonl", [{"word": "hang"}], "a")
    wait_until(lambda: browser.texts(".step.stuck .name") == ["counter"])
    assert 'is still in step "counter"' in browser.texts("#verdict")[0]
    assert browser.texts("#phase") == ["stuck"]
    assert "37" in look_up(browser, "tea")


def test_a_wrong_spec_is_logged_as_json(folder):
    folder.write("pipeline.yson", {"spec": 1})
    [line] = folder.run("word_count", *FLAGS, status=2).splitlines()
    assert json.loads(line)["event"] == "error"
    assert "pipeline.yson" in json.loads(line)["message"]
