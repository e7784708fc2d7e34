"""Read the built pages, and keep what works on paper."""

import re
from pathlib import Path
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag

from scripts.pdf.stills import freeze

STYLES_AND_MATHJAX = "link[rel=stylesheet], script[src*=mathjax], script:-soup-contains(MathJax)"
# Paper has no use for the plotting code, or for the cell in which a student types an answer.
SCREEN_ONLY = """a.headerlink, source, .tag_hide-input > details,
    section > p:-soup-contains-own("YOUR ANSWER HERE")"""


def read_pages(site: Path, names: list[str]) -> tuple[str, dict[str, Tag]]:
    """Return the styles and scripts that the pages need on paper, and each page's article."""
    head, articles = [], {}
    for name in names:
        html = (site / name).read_text("utf-8")
        html = re.sub(r"(?s)(?<=</head>).*?(?=<article)", "", html, count=1)  # slow to parse
        html = re.sub("Before you move (it|the sliders?)", "Before you read on", html)
        soup = BeautifulSoup(html.replace("Predict, to see the answer.", "Predict."), "html.parser")
        for tag in soup.head.select(STYLES_AND_MATHJAX):
            for key in tag.attrs.keys() & {"href", "src"}:
                tag[key] = urljoin(name, tag[key])
            head.append(str(tag))
        articles[name] = article = soup.article
        for slider in article.find_all(class_="slb-explore"):
            freeze(slider, Path(name).stem)
        for image in article.find_all("img"):
            image["src"] = urljoin(name, image["src"])
        for tag in article.select(SCREEN_ONLY):
            tag.extract()
        for details in article.find_all("details"):
            details["open"] = ""
            if title := details.find(class_="expanded"):
                title.string = title.text.removeprefix("Hide the ").capitalize()
    return "".join(dict.fromkeys(head)), articles
