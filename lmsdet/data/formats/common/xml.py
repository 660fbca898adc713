"""XML, with tags in any letter case and namespace, and with no entity expanded."""

from pathlib import Path

from lxml import etree

from lmsdet.data.formats.common.text import MAX_LABEL_BYTES, read_bytes
from lmsdet.data.problems import Unusable

type Element = etree._Element

_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)


def read_xml(path: Path, limit: int = MAX_LABEL_BYTES) -> Element:
    try:
        root = etree.fromstring(read_bytes(path, limit).lstrip(), _PARSER)
    except etree.XMLSyntaxError as error:
        raise Unusable(f"is not well-formed XML: {error.msg}. Fix it or save it again.", error.lineno) from error
    if (entity := next(root.iter(etree.Entity), None)) is not None:
        raise Unusable(f"uses the entity {entity.text}, and none is expanded. Write its text out.", entity.sourceline)
    return root


def tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def children(element: Element | None) -> dict[str, Element]:
    """By tag; of several, the last."""
    return {} if element is None else {tag(child): child for child in element}


def text(fields: dict[str, Element], name: str) -> str:
    return (fields[name].text or "").strip() if name in fields else ""
