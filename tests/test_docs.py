"""The manual's samples run, its links lead somewhere, and it names every export and error code."""

import json
import re
import shlex
import shutil
import signal

import pytest

import command
import vorq_fast as vf
from common import ROOT, WALLET_KEY
from vorq_fast.sandbox import Sandbox

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("fuzz/*.md")])
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def named(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if SAMPLE.search(TEXTS[page])], ids=named)
def test_the_samples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VORQ_WALLET_KEY", WALLET_KEY)
    namespace = {"__name__": "__main__"}
    for sample in SAMPLE.finditer(TEXTS[page]):
        lines_above = "\n" * TEXTS[page].count("\n", 0, sample.start(1))
        exec(compile(lines_above + sample[1], page, "exec"), namespace)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXTS[page], re.DOTALL | re.MULTILINE)


def commands(page):
    """The words of each line that sets a variable or runs our command."""
    lines = "".join(blocks(page, "sh")).splitlines()
    ours = (line for line in lines if line.startswith(("export VORQ_", "vorq-fast ")))
    return [shlex.split(line, comments=True) for line in ours]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=named)
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    """A value that the page leaves to the reader, as `...`, is that of a sandbox."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples/requests.jsonl", tmp_path)
    with Sandbox() as sandbox:
        own = dict.fromkeys(("VORQ_EXCHANGE_URL", "VORQ_PIN_GATEWAY"), sandbox.url)
        own["VORQ_WALLET_KEY"], env = WALLET_KEY, {}
        for program, *words in commands(page):
            if program == "export":
                pairs = (word.split("=") for word in words)
                env |= {name: own[name] if value == "..." else value for name, value in pairs}
            elif words[0] in ("serve", "sandbox"):
                options = {"env": env, "cwd": tmp_path, **command.hearing(signal.SIGINT)}
                with command.start(" ".join([*words, "--port", "0"]), **options) as server:
                    assert b"http://127.0.0.1:" in server.stdout.readline()
                    server.send_signal(signal.SIGINT)
                    assert b"Traceback" not in server.communicate(timeout=60)[1]
            else:
                code, _, errors = command.run(" ".join(words), env=env, cwd=tmp_path)
                assert code == 0, (words, errors)


def test_the_commands_that_are_shown_with_their_output_print_it():
    shown = [block.partition("\n") for page in PAGES for block in blocks(page, "console")]
    assert shown
    for line, _, output in shown:
        assert command.run(line.removeprefix("$ vorq-fast "), cwd=ROOT) == (0, output, "")


def test_the_json_samples_are_json():
    assert all(json.loads(block) for page in PAGES for block in blocks(page, "json"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXTS[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", TEXTS[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = TEXTS[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if named(page) not in readme] == []


def test_the_api_page_names_every_export():
    words = set(re.findall(r"\w+", TEXTS[ROOT / "docs/api.md"]))
    assert set(vf.__all__) - words <= {"__version__"}


def test_the_manual_names_every_error_code():
    assert set(vf.Code) - set(re.findall(r"`(\w+)`", "".join(TEXTS.values()))) == set()
