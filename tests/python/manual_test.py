"""The README and docs/ are true: their code runs, and what they name exists. See manual.py."""

import re
import subprocess
from functools import cache

import pytest
from manual import BUILD, PAGES, ROOT, as_module, blocks, prose, run_page, shows

# `opgrad check` runs the examples of docs/operators.md, which is made from the same records.
WRITTEN = [page for page in PAGES if page != "docs/operators.md"]
BLOCKS = [block for page in WRITTEN for block in blocks(page)]
OPTIONAL = {"docs/onnx.md": "libopgrad_onnx*", "docs/several-machines.md": "libopgrad_mpi*"}


@pytest.mark.parametrize("page", WRITTEN)
def test_no_block_escapes_the_tests(page):
    assert "```" not in prose(page), "a fence is indented or not closed"
    for block in blocks(page):
        runs = block.language == "python" or block.commands() or block.file_name()
        assert runs or block.note or block.language == "mermaid", f"{block}: see manual.py"


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.note], ids=str)
def test_a_quotation_agrees_with_its_source(block, tmp_path):
    if block.note.startswith("printed by "):
        example = BUILD / block.note.removeprefix("printed by ").removesuffix(".cc")
        output = subprocess.check_output(example, cwd=tmp_path, text=True)
        assert shows(f"... {block.code} ...", f"start {output} end"), output
    else:
        assert block.code in (ROOT / block.note).read_text()


@pytest.mark.parametrize("page", [page for page in WRITTEN if as_module(page, peers=False)])
def test_a_page_can_be_followed(page, tmp_path):
    if page in OPTIONAL and not any(BUILD.rglob(OPTIONAL[page])):
        pytest.skip("built without what it describes")
    run_page(page, tmp_path)


@cache
def flags_of(program):
    """Text that holds each flag of a subcommand, a script or an example."""
    if program.startswith("opgrad "):
        return subprocess.check_output([BUILD / "opgrad", program.split()[1], "--help"], text=True)
    if program.startswith("build/"):
        (source,) = ROOT.glob(f"{program.removeprefix('build/')}.cc")
        return re.sub(r"DEFINE_\w+\(", "--", source.read_text())
    return (ROOT / program).read_text()


def missing_from(command):
    for path in re.findall(r"(?<![\w/.])(?:tools|tests|examples|framework|docs)/[\w./-]*", command):
        if not (ROOT / path).exists():
            yield path
    for name in re.findall(r"\bbuild/(?:examples|tests)/(\w+)(?![\w/])", command):
        if not any(any((ROOT / top).rglob(f"{name}.cc")) for top in ("examples", "tests", "tools")):
            yield name
    programs = r"opgrad [a-z][a-z-]*|tools/(?:test|lint|bench/\w+\.py)|build/examples/\w+"
    for program, rest in re.findall(rf"(?:^|[ /])({programs})(?!\S)([^|&]*)", command):
        known = flags_of(program)
        for flag in re.findall(r"(?<!\S)--[\w-]+", rest):
            if flag != "--help" and not re.search(rf"{flag}\b", known):
                yield f"{program} {flag}"


@pytest.mark.parametrize("page", WRITTEN)
def test_commands_name_files_and_flags_that_exist(page):
    commands = [command for block in blocks(page) for command, _ in block.commands()]
    commands += re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))
    assert [missing for command in commands for missing in missing_from(command)] == []


@cache
def anchors_of(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)]+)\)", text) if "://" not in link]


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = (ROOT / page).parent / name if name else ROOT / page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_resolve(page):
    assert [link for link in links_of(page) if not resolves(link, page)] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(links_of("README.md")) == {"README.md"}


def test_these_checks_notice_a_mistake():
    assert shows("loss 0.4870; 9 rows/s, 0.3 s\n...", "loss 0.49; 12 rows/s, 1.0 s\nand more")
    for output in ("step 2: loss 0.4870", "step 1: loss 0.53", "step 1: loss 0.4870 and more"):
        assert not shows("step 1: loss 0.4870", output)
    wrong = "opgrad run examples/no.pbtxt --fetch=x --loss=y && tools/test --peer"
    assert [*missing_from(wrong)] == ["examples/no.pbtxt", "opgrad run --loss", "tools/test --peer"]
    assert not any(resolves(link, "docs/python.md") for link in ("no.md", "#no", "files.md#no"))
