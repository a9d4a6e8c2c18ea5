"""Reads the page of `tilecheck report` as a browser would."""

from html.parser import HTMLParser


class Element:
    def __init__(self, tag, attributes=()):
        self.tag = tag
        self.attributes = dict(attributes)
        self.children = []

    def __getitem__(self, name):
        return self.attributes[name]

    @property
    def text(self):
        return "".join(it if isinstance(it, str) else it.text for it in self.children)

    @property
    def classes(self):
        return self.attributes.get("class", "").split()

    def descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def all(self, selector):
        """The elements that match `tag`, `.class` or `tag.class`."""
        tag, _, kind = selector.partition(".")
        return [
            it for it in self.descendants() if tag in ("", it.tag) and kind in ("", *it.classes)
        ]

    def one(self, selector):
        (found,) = self.all(selector)
        return found

    def rows(self):
        return [[cell.text for cell in row.all("td")] for row in self.one("tbody").all("tr")]


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, attrs)
        self.open[-1].children.append(element)
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def report(tilecheck, folder="out"):
    status, written = tilecheck.json("report", folder, "-o", "page.html")
    assert status == 0
    parser = Parser()
    parser.feed((tilecheck.folder / written["file"]).read_text(encoding="utf-8"))
    (page,) = parser.open
    return page
