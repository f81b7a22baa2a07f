"""Reads the manual's pages, and does what their code blocks say.

| Block | What is done |
|---|---|
| Any after the line `<!-- PATH -->` | It must stand in that file, which is built or run |
| `text` after `<!-- printed by PATH -->` | That example must print it |
| `textproto` whose first line is `# NAME` | It becomes that file, for the page's other blocks |
| `python` | A page's blocks are run as one module |
| `sh` | Its commands must succeed |
| `console` | Each `$ command` must print the lines below it. `...` stands for any text |

A page's blocks run in their order, in one new folder that stands for the checkout.
"""

import math
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import opgrad as og

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(og.__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)

# Commands that a test cannot run. The files and flags that they name must still exist.
NOT_RUN = {
    "builds and tests the project": r"^(tools/(demo|test|fuzz|lint)|tests/packaging/)|\bctest\b",
    "builds the command": r"--target opgrad_cli",
    "installs": r"\b(sudo|pip install|micromamba|cpack|cmake --install)\b",
    "a benchmark": r"tools/bench/|\bulp_sweep\b",
    "needs other machines": r"^mpirun .*--host",
}
# What `tools/test --peers` runs in addition, since it has the onnx package and the models.
NEEDS_PEERS = r"onnx_backend|build/models/"

MPI_ON_THIS_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


@dataclass
class Block:
    page: str
    line: int  # Of its first line of code.
    note: str
    language: str
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def file_name(self):
        name = re.match(r"# (\S+)\n", self.code)
        return name[1] if name and self.language == "textproto" else None

    def commands(self):
        """Each shell command, with the output that is shown for it or else None."""
        code = self.code.replace("\\\n", "")
        if self.language == "console":
            return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M)
        lines = code.splitlines() if self.language == "sh" else []
        return [(re.sub(r"\s+# .*", "", line), None) for line in lines if line.strip()]


def blocks(page):
    text = (ROOT / page).read_text()
    return [
        Block(page, text.count("\n", 0, found.start(3)) + 1, *found.groups(""))
        for found in BLOCK.finditer(text)
    ]


def prose(page):
    return BLOCK.sub("", (ROOT / page).read_text())


def is_run(command, peers):
    if re.search(NEEDS_PEERS, command):
        return peers
    command = re.sub(r"^(\w+=\S+ )+", "", command)
    return not any(re.search(pattern, command) for pattern in NOT_RUN.values())


def shows(shown, output):
    """Whether `output` is as shown, apart from spacing, rounding and what the machine decides.

    A number with three or more decimals may be off by 5%, since training rounds differently on
    each instruction set and thread count.
    """

    def plain(text):
        text = re.sub(r"\d+ rows/s, [\d.]+ s", "TIME", text)
        text = re.sub(r'"(seconds|rows_per_second)":[\d.]+', "TIME", text)
        text = re.sub(r"arena of \d+ bytes", "ARENA", text)  # It holds the kernels' scratch memory.
        return " ".join(re.sub(r"\.cc:\d+", ".cc:LINE", text).split())

    parts = re.split(r"(-?\d+\.\d{3,}(?:e[-+]\d+)?)", plain(shown))
    texts = (re.escape(text).replace(re.escape("..."), ".*?") for text in parts[::2])
    found = re.fullmatch(r"(-?[\d.]+(?:e[-+]\d+)?)".join(texts), plain(output))
    return found is not None and all(
        math.isclose(float(a), float(b), rel_tol=0.05)
        for a, b in zip(parts[1::2], found.groups(), strict=True)
    )


def run_commands(page, line, peers):
    """Runs a block in one shell, so that variables and the folder carry over."""
    (block,) = (block for block in blocks(page) if block.line == line)
    commands = [(command, shown) for command, shown in block.commands() if is_run(command, peers)]
    script = "".join(f"{command}\nprintf '\\0%d\\0' $?\n" for command, _ in commands)
    shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1\n{script}"]
    parts = subprocess.check_output(shell, text=True, stdin=subprocess.DEVNULL).split("\0")
    for (command, shown), output, status in zip(commands, parts[:-1:2], parts[1::2], strict=True):
        place = f"{block}: `{command}` gave status {status} and:\n{output}"
        assert (status != "0") == (shown or "").startswith("opgrad: "), place
        assert shown is None or shows(shown, output), place


def as_module(page, peers):
    """Python that does all that the page says, with each block on its line of the page."""
    text = ""
    for block in blocks(page):
        if block.language == "python" and (peers or not re.search(NEEDS_PEERS, block.code)):
            code = block.code
        elif block.file_name():
            code = f"manual.Path({block.file_name()!r}).write_text({block.code!r})\n"
        elif any(is_run(command, peers) for command, _ in block.commands()):
            code = f"manual.run_commands({page!r}, {block.line}, {peers})\n"
        else:
            continue
        text += "\n" * (block.line - 1 - text.count("\n")) + code
    return text and f"import manual, manual_inputs; manual_inputs.provide({page!r}){text}"


def run_page(page, folder, peers=False):
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "build").mkdir(exist_ok=True)
    for name in ("opgrad", "cmake", "examples"):
        (folder / "build" / name).symlink_to(BUILD / name)
    module = as_module(page, peers)
    (folder / "page.py").write_text(module)
    paths = {
        "PATH": [BUILD, Path(sys.executable).parent, os.environ["PATH"]],
        "PYTHONPATH": [BUILD / "python", Path(__file__).parent],
    }
    env = os.environ | MPI_ON_THIS_MACHINE
    env |= {name: os.pathsep.join(map(str, entries)) for name, entries in paths.items()}
    runner = ["-m", "pytest", "-q"] if "\ndef test_" in module else []
    subprocess.run([sys.executable, *runner, "page.py"], cwd=folder, env=env, check=True)
