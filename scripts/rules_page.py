"""Rewrites the list of rules in docs/rules.md from `rdmasan rules`. With --check, only compares."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/rules.md"
MARK = "<!-- scripts/rules_page.py writes the rest of this page from the rules' descriptors. -->\n"


def rules(*arguments: str) -> str:
    return subprocess.check_output([ROOT / "build/rdmasan", "rules", *arguments], text=True)


def section(rule: str) -> str:
    """Turns the paragraphs that `rdmasan rules ID` prints below its headline into Markdown."""
    paragraphs = (text.split(":\n", 1) for text in rules(rule).split("\n\n")[1:])
    return f"### {rule}\n\n" + "\n\n".join(
        textwrap.fill(f"**{title}:** {' '.join(body.split())}", 120, break_on_hyphens=False)
        for title, body in paragraphs)


def generated() -> str:
    rows = [re.split(r"  +", line.strip()) for line in rules().splitlines()]
    table = ["| Id | Where | Levels | Meaning |", "|---|---|---|---|"]
    table += [f"| [`{rule}`](#{rule}) | {where} | {levels} | {summary} |" for rule, where, levels, summary in rows]
    return "\n\n".join(["\n## All rules", "\n".join(table), *(section(row[0]) for row in rows)]) + "\n"


old = PAGE.read_text()
new = old[:old.index(MARK)] + MARK + generated()
if sys.argv[1:] != ["--check"]:
    PAGE.write_text(new)
elif new != old:
    sys.exit("docs/rules.md is out of date. Run: scripts/build && python3 scripts/rules_page.py")
