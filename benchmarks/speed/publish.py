"""Put fresh results into the documentation, between `<!-- speed: NAME -->` and `<!-- end -->`."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = (ROOT / "docs" / "speed.md", ROOT / "README.md")
IMAGES = ROOT / "docs" / "images"


def refresh(section: str, text: str, pages: tuple[Path, ...] = PAGES) -> list[Path]:
    """Replace the section in each page that has it, and give those pages."""
    pattern = re.compile(rf"(?<=<!-- speed: {re.escape(section)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    changed = []
    for page in filter(Path.exists, pages):
        content, count = pattern.subn(lambda _: f"\n{text.strip()}\n\n", page.read_text(encoding="utf-8"), count=1)
        if count:
            page.write_text(content, encoding="utf-8")
            changed.append(page)
    return changed
